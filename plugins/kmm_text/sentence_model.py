"""What a model of sentence-transformers does before and after its transformer."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

import kmm
from kmm.toolkit.pretrained import Checkpoint

Pooling = Literal["cls", "mean", "max", "last"]

_POOLER, _DENSE, _DENSE_WEIGHTS = "1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors"
_PROMPTS = "config_sentence_transformers.json"
FILES = ("modules.json", "sentence_bert_config.json", _PROMPTS, _POOLER, _DENSE, _DENSE_WEIGHTS)
_POOLINGS: dict[str, Pooling] = {
    "cls": "cls", "cls_token": "cls", "mean": "mean", "mean_tokens": "mean", "max": "max", "max_tokens": "max",
    "lasttoken": "last",
}  # fmt: skip


class SentenceModel:
    """Any other model has no `steps`, and this then does nothing.

    Args:
        own_pooling: Whether the model's own pooling is used. Its dense layer suits no other.
    """

    def __init__(self, checkpoint: Checkpoint, own_pooling: bool) -> None:
        self._checkpoint = checkpoint
        self.steps = [step["type"].rpartition(".")[2] for step in checkpoint.settings("modules.json", list)]
        self.dense = checkpoint.settings(_DENSE) if own_pooling and "Dense" in self.steps else {}
        self._activation = self.dense.get("activation_function", "Tanh").rpartition(".")[2]
        prompts = checkpoint.settings(_PROMPTS)
        self.prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or ""

    def pooling(self) -> Pooling:
        """Return how it pools, refusing a model whose vectors would come out wrong."""
        stated, prefix = self._checkpoint.settings(_POOLER), "pooling_mode_"
        switched_on = [key.removeprefix(prefix) for key, used in stated.items() if key.startswith(prefix) and used]
        modes = stated.get("pooling_mode") or switched_on
        mode = modes if isinstance(modes, str) else " and ".join(modes)
        further = [step for step in self.steps if step not in ("Transformer", "Pooling", "Normalize")]
        is_plain = self._activation in ("Tanh", "Identity") and not self.dense.get("use_residual")
        if further == ["Dense"] and self.dense and is_plain and _DENSE_WEIGHTS in self._checkpoint.companions:
            further = []
        if mode not in _POOLINGS or further:
            what = f"a step {further[0]}" if further else f"pooling by {mode}" if mode else f"no {_POOLER}"
            raise kmm.KmmError(
                f"{self._checkpoint.name} has {what}, so kmm cannot make its sentence vectors. Set pooling: mean to "
                "use its transformer alone, or compute them yourself and give them as an input of kind vectors."
            )
        return _POOLINGS[mode]

    def finished(self, vectors: Any, ops: Any) -> Any:
        """Return pooled float32 vectors after its dense layer and normalisation. `ops` is NumPy or `keras.ops`."""
        if self.dense:
            weights = self._dense_weights
            vectors = ops.add(ops.matmul(vectors, weights["linear.weight"].T), weights.get("linear.bias", 0.0))
            vectors = ops.tanh(vectors) if self._activation == "Tanh" else vectors
        if "Normalize" in self.steps:
            vectors = vectors / ops.sqrt(ops.maximum(ops.sum(vectors * vectors, axis=-1, keepdims=True), 1e-12))
        return vectors

    @cached_property
    def _dense_weights(self) -> dict[str, np.ndarray]:
        tensors = Checkpoint.find(str(self._checkpoint.companions[_DENSE_WEIGHTS])).tensors()
        return {name: tensors[name] for name in tensors}
