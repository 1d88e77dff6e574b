"""What takes the place of the network, and of a frozen encoder, in an exported model. Nothing here imports Keras."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.registry import register
from kmm.base.state import State
from kmm.cohorts.cohort import Labels
from kmm.cohorts.splits import Split
from kmm.network.batching import Batcher
from kmm.network.on_onnx import OnnxModel
from kmm.roles.encoding import Extractor
from kmm.roles.features import Features
from kmm.roles.learner import Learner
from kmm.roles.outcome import Outcome

_NOT_FOR_TRAINING = "{} belongs to an exported model, and cannot be trained. Use the recipe of the model's own run."


@register("onnx_network")
class OnnxNetwork(Learner):
    """An exported model's network. Its `state` has an ONNX file for each of the `bags`."""

    title = "Network alone"
    takes = "tokens"
    exported = True

    def rehearse(self, features: Features) -> NoReturn:
        raise KmmError(_NOT_FOR_TRAINING.format(self.plugin_name))

    def fit(self, features: Features, labels: Labels, outcome: Outcome, splits: Sequence[Split]) -> NoReturn:
        self.rehearse(features)

    def score(self, features: Features) -> np.ndarray:
        scores = np.empty((len(features), self.state["width"]))
        for rows, arrays in Batcher(features.tokens(), np.arange(len(features)), self.state["batch_size"], False, 1):
            scores[rows] = np.mean([bag(arrays) for bag in self._bags], axis=0, dtype=np.float64)
        return scores + self.state["offset"]

    def check_state(self) -> None:
        for bag in self._bags:
            _ = bag.session

    @cached_property
    def _bags(self) -> list[OnnxModel]:
        return [OnnxModel(content) for content in self.state["bags"]]


class OnnxExtractor(Extractor):
    """The base of what `Extractor.for_export` returns: a frozen encoder that carries its network, as ONNX.

    Its `state` holds the `network`, the original's `width`, `limit` and `checkpoint`, and whatever else the
    subclass's `extract` needs. That passes its rows to `self.network.outputs`, as it would to a `FrozenModel`.

    Args:
        fingerprint: A hash of the encoder that it replaces, under which its vectors are cached.

    Example:
        >>> from kmm_text.onnx_text import OnnxText
        >>> issubclass(OnnxText, OnnxExtractor)
        True
    """

    exported = True
    state: State

    def __init__(self, fingerprint: str) -> None:
        super().__init__()

    @classmethod
    def replacing(cls, encoder: Extractor, network: np.ndarray, **more: object) -> Extractor:
        """Return one that stands for `encoder`, given what its `FrozenModel.to_onnx` returned."""
        checkpoint = encoder.checkpoint()
        stand_in = cls(digest([encoder.plugin_name, checkpoint["sha256"], encoder.all_settings()]))
        stand_in.state = {"network": network, "width": encoder.width, "limit": encoder.limit, **more}
        stand_in.state["checkpoint"] = checkpoint
        return stand_in

    @cached_property
    def width(self) -> int:
        return self.state["width"]

    @property
    def limit(self) -> int | None:  # type: ignore[override]
        return self.state["limit"]

    @cached_property
    def network(self) -> OnnxModel:
        """The encoder's network."""
        return OnnxModel(self.state["network"])

    def checkpoint(self) -> dict[str, str]:
        if not hasattr(self, "state"):
            raise KmmError(_NOT_FOR_TRAINING.format(self.plugin_name))
        return self.state["checkpoint"]
