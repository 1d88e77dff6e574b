"""Choosing Keras's backend and importing it without its chatter."""

import gc
import importlib.util
import os
import sys
import tempfile
from typing import Any

from kmm.base.errors import KmmError, suggest

BACKENDS = ("tensorflow", "jax", "torch")
_dedicated = False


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


def dedicate() -> None:
    """Declare that this process runs one kmm command, so that Keras need load only what kmm uses."""
    global _dedicated
    _dedicated = True
    if os.environ.get("KERAS_BACKEND") in ("jax", "torch"):
        # Keras and KerasHub import TensorFlow wherever it is installed, which costs seconds and is not needed.
        sys.modules.setdefault("tensorflow", None)  # type: ignore[arg-type]


def import_keras() -> None:
    """Import Keras, on the backend that is installed if TensorFlow is not."""
    # Otherwise the first use of a GPU takes nearly all of its memory. Both are read only then.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "keras" not in sys.modules:
        _load_keras()
    if sys.modules["keras"].backend.backend() == "jax":
        _ask_xla_for_determinism()


def _ask_xla_for_determinism() -> None:
    """Add to the user's own flags, unless those decide it or are the name of a file of flags."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if "xla_gpu_deterministic_ops" not in flags and (not flags or flags.startswith("-")):
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".lstrip()


def _load_keras() -> None:
    if "KERAS_BACKEND" not in os.environ and importlib.util.find_spec("tensorflow") is None:
        choose(next(filter(importlib.util.find_spec, BACKENDS), BACKENDS[0]))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Wherever they are installed, TensorFlow Lite imports JAX, and Keras the others for its wrappers and galleries.
    unwanted = ["jax"] * (os.environ.get("KERAS_BACKEND") == "tensorflow") + ["sklearn", "matplotlib"] * _dedicated
    hidden: dict[str, Any] = {module: None for module in unwanted if module not in sys.modules}
    sys.modules.update(hidden)
    # The import makes a million lasting objects, and walking them again and again would take a third of its time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import_quietly("keras")
    finally:
        if _dedicated:
            gc.freeze()
        if collecting:
            gc.enable()
        for module in hidden:
            del sys.modules[module]


def import_quietly(module: str) -> Any:
    """Import a module that may load TensorFlow. What that prints is shown only if loading fails."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as chatter:
        terminal = os.dup(2)
        os.dup2(chatter.fileno(), 2)
        try:
            return importlib.import_module(module)
        except BaseException:
            chatter.seek(0)
            os.write(terminal, chatter.read())
            raise
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


def name() -> str:
    """The backend that Keras is running on."""
    import_keras()
    return sys.modules["keras"].backend.backend()
