"""Choosing Keras's backend and importing it."""

import importlib.util
import os
import sys
from types import ModuleType

from kmm.base.errors import KmmError, suggest

BACKENDS = ("tensorflow", "jax", "torch")


def choose(backend: str | None) -> None:
    """Select `backend` for this process. `None` leaves the choice to KERAS_BACKEND or to what is installed."""
    if backend is None:
        return
    if backend not in BACKENDS:
        raise KmmError(f"There is no backend {backend!r}. {suggest(backend, BACKENDS)}")
    if "keras" in sys.modules and name() != backend:
        raise KmmError(f"Keras is already running on {name()}. Set KERAS_BACKEND={backend} before it is imported.")
    if importlib.util.find_spec(backend) is None:
        raise KmmError(f"The backend {backend} is not installed. Install it with: pip install {backend}")
    os.environ["KERAS_BACKEND"] = backend


def import_keras() -> ModuleType:
    """Import Keras, on the backend that is installed if TensorFlow is not."""
    # Otherwise the first use of a GPU takes nearly all of its memory. Both are read only then.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "keras" not in sys.modules and not importlib.util.find_spec("keras"):
        raise KmmError(
            "This installation has no Keras, so it cannot train a network, and opens only the models that `kmm export` "
            "wrote. Export the model where it was trained, or install all of kmm: pip install . in its folder."
        )
    if "keras" not in sys.modules and "KERAS_BACKEND" not in os.environ and not importlib.util.find_spec("tensorflow"):
        choose(next(filter(importlib.util.find_spec, BACKENDS), BACKENDS[0]))
    import keras

    if keras.backend.backend() == "jax":
        _ask_xla_for_determinism()
    return keras


def _ask_xla_for_determinism() -> None:
    """Add to the user's own flags, unless those decide it or are the name of a file of flags."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if "xla_gpu_deterministic_ops" not in flags and (not flags or flags.startswith("-")):
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".lstrip()


def name() -> str:
    """The backend that Keras is running on."""
    return import_keras().backend.backend()
