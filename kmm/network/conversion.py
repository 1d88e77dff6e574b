"""Published weights as a Keras model, through KerasHub's converters."""

import json
import random
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.errors import KmmError
from kmm.network.backend import import_keras
from kmm.network.checkpoints import Checkpoint
from kmm.network.tensors import Tensors, cached_readers, require_lasting_variables, write_tensors


def convert(
    name: str, config: Mapping[str, Any], tensors: Mapping[str, np.ndarray], dtype: Any = "float32", **options: Any
) -> Any:
    """Return the backbone that KerasHub makes of a model of transformers or timm.

    A converter reads only safetensors, under the names of one kind of checkpoint. So it is given a copy in that form,
    and never reads the model's own folder or the Hub.

    Args:
        name: The model's name, for messages.
        config: Its config.json.
        tensors: Its weights, under the names that the converter expects.
        dtype: The precision of its layers.
        **options: Arguments of the backbone that the converter leaves out or gets wrong.

    Raises:
        KmmError: If the weights do not fit the configuration.

    Example:
        >>> convert("mine", {"architecture": "unheard_of"}, {})
        Traceback (most recent call last):
        kmm.base.errors.KmmError: KerasHub cannot convert mine...
    """
    keras = import_keras()
    import keras_hub  # it takes a second, and cached vectors have no need of it
    from safetensors import SafetensorError

    require_lasting_variables(name)
    usual = keras.config.dtype_policy()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        write_tensors(Path(folder), tensors)
        keras.config.set_dtype_policy(dtype)  # some backbones take no other
        try:
            return keras_hub.models.Backbone.from_preset(folder, **options)
        except (SafetensorError, KeyError, ValueError, TypeError) as error:
            raise KmmError(
                f"KerasHub cannot convert {name} ({type(error).__name__}: {error}). Check that its weights are "
                "complete, and that its config.json belongs to them."
            ) from error
        finally:
            keras.config.set_dtype_policy(usual)


def converted_once(checkpoint: Checkpoint, arrays: Callable[[], Mapping[str, np.ndarray]], maker: type) -> Tensors:
    """Return what `arrays` makes of a checkpoint, from the cache after the first time if that can be written.

    Args:
        checkpoint: The model.
        arrays: Returns its converted weights by name.
        maker: A class of the package whose code decides them.

    Example:
        >>> import numpy as np
        >>> from safetensors.numpy import save_file
        >>> save_file({"weight": np.float32([[1, 2]])}, "model.safetensors")
        >>> model = Checkpoint.find(".")
        >>> converted_once(model, lambda: {"kernel": model.tensors("weight")["weight"].T}, Tensors)["kernel"].shape
        (2, 1)
    """

    def without_drawing() -> Mapping[str, np.ndarray]:
        # Keras draws its seeds from Python's generator, and a run must not depend on what was cached.
        state = random.getstate()
        converted = arrays()
        random.setstate(state)
        return converted

    readers = cached_readers([checkpoint.sha256, maker.__qualname__], without_drawing, [maker])
    return Tensors(checkpoint.weights, readers, "")
