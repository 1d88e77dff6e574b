"""What a command or a worker does to its own process, and a library must not do to its caller's."""

import logging
import os
import sys


def quieten_tensorflow() -> None:
    """Keep TensorFlow from loading if another backend was chosen, and otherwise from chattering."""
    if os.environ.get("KERAS_BACKEND") in ("jax", "torch"):
        # Keras and KerasHub import it wherever it is installed, which costs seconds.
        sys.modules.setdefault("tensorflow", None)  # type: ignore[arg-type]
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
