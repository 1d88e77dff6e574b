"""A language model that KerasHub has no converter for, run frozen by transformers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kmm.toolkit.pretrained import transformers_model
from kmm_text.language_files import PADDING, LanguageFiles


class OnTransformers:
    """It stands in for a `FrozenModel`."""

    def __init__(self, files: LanguageFiles) -> None:
        self._files = files

    def outputs(self, chunks: np.ndarray, cpu_batch: int) -> Iterator[np.ndarray]:
        """Yield each padded chunk's vector."""
        size = max(1, cpu_batch)
        for start in range(0, len(chunks), size):
            yield from map(self._pooled, self._states(chunks[start : start + size]))

    @cached_property
    def _model(self) -> Any:
        return transformers_model(self._files.checkpoint)[0]

    def _states(self, chunks: np.ndarray) -> list[np.ndarray]:
        import torch

        lengths = (chunks != PADDING).sum(1)
        pieces = torch.from_numpy(chunks[:, : max(lengths.max(), 1)]).long()
        real, filler = pieces != PADDING, self._files.config.get("pad_token_id") or 0
        with torch.inference_mode():
            states = self._model(input_ids=pieces.where(real, filler), attention_mask=real.long()).last_hidden_state
        return [state[: max(length, 1)] for state, length in zip(states.numpy(), lengths, strict=True)]

    def _pooled(self, states: np.ndarray) -> np.ndarray:
        ways = {"cls": states[0], "mean": states.mean(0), "max": states.max(0), "last": states[-1]}
        return self._files.sentences.finished(ways[self._files.pooling], np)
