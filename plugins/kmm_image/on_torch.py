"""An image model that KerasHub has no converter for, run frozen by timm or transformers."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

import kmm
from kmm.toolkit.pretrained import library, transformers_config, transformers_model
from kmm_image.decoding import read_image
from kmm_image.vision_files import PROCESSOR, VisionFiles

_BATCH = 8
_TIMM_SETTINGS = ("input_size", "fixed_input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std")


class OnTorch:
    """The model's own library prepares the pictures too."""

    def __init__(self, files: VisionFiles) -> None:
        self._files = files

    def check(self) -> None:
        """Refuse a model that cannot be run, before its weights are downloaded."""
        files, name = self._files, self._files.checkpoint.name
        if not files.from_timm:
            transformers_config(files.checkpoint)
        elif not library("timm", files.checkpoint).is_model(architecture := files.config["architecture"]):
            raise kmm.KmmError(f"{name} is a {architecture}, which neither KerasHub nor this timm knows. Upgrade timm.")
        if files.given:
            raise kmm.KmmError(f"{name} has its pictures prepared by its own library. Leave out size and crop.")

    @cached_property
    def width(self) -> int:
        return self._vectors([Image.new("RGB", (64, 64))]).shape[1]

    def extract(self, paths: Sequence[str]) -> Iterator[np.ndarray]:
        for start in range(0, len(paths), _BATCH):
            yield from self._vectors([read_image(path) for path in paths[start : start + _BATCH]])[:, None]

    def _vectors(self, images: list[Image.Image]) -> np.ndarray:
        self.check()
        import torch

        run = self._run
        with torch.inference_mode():
            return run(images).flatten(1).numpy()

    @cached_property
    def _run(self) -> Callable[[list[Image.Image]], Any]:
        return self._by_timm() if self._files.from_timm else self._by_transformers()

    def _by_timm(self) -> Callable[[list[Image.Image]], Any]:
        import timm
        import torch

        config, tensors = self._files.config, self._files.checkpoint.tensors()
        settings = {key: config[key] for key in _TIMM_SETTINGS if key in config}
        colours = config["input_size"][0]
        arguments = {"in_chans": colours} | config.get("model_args", {}) | {"num_classes": 0, "pretrained": False}
        model = timm.create_model(config["architecture"], pretrained_cfg_overlay=settings, **arguments).eval()
        try:
            model.load_state_dict({name: torch.from_numpy(tensors[name]) for name in model.state_dict()})
        except RuntimeError as error:
            raise kmm.KmmError(f"The weights {self._files.checkpoint.name} do not fit their config.json.") from error
        prepare = timm.data.create_transform(**timm.data.resolve_data_config(settings))
        mode = "L" if colours == 1 else "RGB"
        return lambda images: model(torch.stack([prepare(image.convert(mode)) for image in images]))

    def _by_transformers(self) -> Callable[[list[Image.Image]], Any]:
        import torch
        import transformers

        checkpoint = self._files.checkpoint
        try:
            prepare = transformers.AutoImageProcessor.from_pretrained(
                checkpoint.companions[PROCESSOR].parent, trust_remote_code=False, local_files_only=True
            )
        except (ImportError, OSError, ValueError) as error:
            raise kmm.KmmError(f"transformers cannot prepare pictures for {checkpoint.name}: {error}") from error
        model, has_pooler = transformers_model(checkpoint)
        model = getattr(model, "vision_model", model)  # of a model for pictures and their captions

        def vector(image: Image.Image) -> Any:
            """Some processors pad a batch's pictures to one size, so each goes alone."""
            outputs = model(**prepare(image.convert("RGB"), return_tensors="pt"))
            # ViT's pooler is one more layer on [CLS], which only some of its checkpoints have.
            if has_pooler and model.config.model_type != "vit" and outputs.get("pooler_output") is not None:
                return outputs.pooler_output[0]
            states = outputs.last_hidden_state[0]
            return states[0] if states.ndim == 2 else states.mean((1, 2))

        return lambda images: torch.stack([vector(image) for image in images])
