"""Loading, with the optional transformers, the models that KerasHub has no converter for. No model's own code runs."""

import importlib.util
from types import ModuleType
from typing import Any

from kmm.base.errors import KmmError
from kmm.network.checkpoints import Checkpoint

_ELSEWHERE = "Choose another model, or compute its vectors yourself and give them as an input of kind vectors."


def library(name: str, checkpoint: Checkpoint) -> ModuleType:
    """Import `transformers` or `timm` for a model that needs it.

    Args:
        name: The library.
        checkpoint: The model, with its config.json.

    Raises:
        KmmError: If the model would need code of its own, or the library is missing or broken.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("config.json").write_text('{"auto_map": {"AutoModel": "mine.Model"}}')
        >>> Path("model.safetensors").touch()
        >>> library("timm", Checkpoint.find(".", ["config.json"]))
        Traceback (most recent call last):
        kmm.base.errors.KmmError: . needs code from its own files...
    """
    config = checkpoint.settings("config.json")
    if "auto_map" in config:
        raise KmmError(f"{checkpoint.name} needs code from its own files, which kmm never runs. {_ELSEWHERE}")
    if "quantization_config" in config:
        raise KmmError(f"{checkpoint.name} is quantised. Set `weights` to the model that it was made from.")
    try:
        importlib.import_module("torch")
        if importlib.util.find_spec("torchvision"):  # transformers imports it wherever it is installed, for text too
            importlib.import_module("torchvision")
        return importlib.import_module(name)
    except ImportError as error:
        kind = config.get("model_type") or config.get("architecture")
        raise KmmError(
            f"KerasHub has no converter for {checkpoint.name} ({kind}). {name} can run it frozen, but cannot be "
            f'imported ({error}). In kmm\'s folder, run: pip install ".[{name}]"'
        ) from error
    except (RuntimeError, AttributeError) as error:
        raise KmmError(
            f"{checkpoint.name} needs {name}, which fails because torchvision was built for another PyTorch ({error}). "
            "Install both again from one source. transformers also works after `pip uninstall torchvision`."
        ) from error


def transformers_config(checkpoint: Checkpoint) -> Any:
    """Return a model's configuration as transformers reads it. No weights are downloaded.

    Args:
        checkpoint: The model, with its config.json.

    Raises:
        KmmError: If transformers is missing or does not know the model, or the model is a decoder with an encoder.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("config.json").write_text('{"auto_map": {"AutoModel": "mine.Model"}}')
        >>> Path("model.safetensors").touch()
        >>> transformers_config(Checkpoint.find(".", ["config.json"]))
        Traceback (most recent call last):
        kmm.base.errors.KmmError: . needs code from its own files...
    """
    transformers = library("transformers", checkpoint)
    stated = _without_kernels(checkpoint.settings("config.json"))
    kind = stated.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        raise KmmError(
            f"{checkpoint.name} is of the type {kind}, which neither KerasHub nor transformers "
            f"{transformers.__version__} knows. Upgrade transformers. {_ELSEWHERE}"
        )
    config = transformers.CONFIG_MAPPING[kind].from_dict(stated)
    if config.is_encoder_decoder:
        raise KmmError(
            f"{checkpoint.name} is an encoder with a decoder ({kind}), and gives no one vector. {_ELSEWHERE}"
        )
    return config


def transformers_model(checkpoint: Checkpoint) -> tuple[Any, bool]:
    """Return the model in float32 on the CPU, and whether its pooler, if it has one, was among the weights.

    Args:
        checkpoint: The model, with its config.json.

    Raises:
        KmmError: As `transformers_config`, or if any other weights are missing: transformers would draw them at random.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("config.json").write_text('{"quantization_config": {"bits": 4}}')
        >>> Path("model.safetensors").touch()
        >>> transformers_model(Checkpoint.find(".", ["config.json"]))
        Traceback (most recent call last):
        kmm.base.errors.KmmError: . is quantised...
    """
    config, transformers = transformers_config(checkpoint), library("transformers", checkpoint)
    import torch

    tensors = checkpoint.tensors()
    state = {name: torch.from_numpy(tensors[name]) for name in tensors}
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it lists the head that it has no use for
    try:
        # Given the tensors and no folder, it reads no file that the checkpoint's hash does not cover.
        model, loading = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None, config=config, state_dict=state, dtype=torch.float32, output_loading_info=True
        )
    except (KeyError, RuntimeError, ValueError) as error:
        raise KmmError(f"transformers cannot load {checkpoint.name} ({error}). {_ELSEWHERE}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise KmmError(f"{checkpoint.weights} lacks the tensor {missing[0]}. Copy the model again.")
    return model.eval(), not loading["missing_keys"]


def _without_kernels(config: dict[str, Any]) -> dict[str, Any]:
    """A setting such as `attn_implementation` can name code on the Hub."""
    kept = {key: value for key, value in config.items() if "_implementation" not in key}
    return {key: _without_kernels(value) if isinstance(value, dict) else value for key, value in kept.items()}
