"""The training settings that take the usual ones' place when a pretrained encoder trains."""

from __future__ import annotations

from typing import Any

import numpy as np

import kmm
from kmm.toolkit.settings import create

# Fine-tuning keeps every layer's output for each word piece or image patch of a batch.
_PIECES_IN_A_BATCH = 16_384
_LETTERS_IN_A_PIECE, _PATCHES_IN_AN_IMAGE = 4, 256
# A small cohort needs more epochs to come to this many steps.
_ENOUGH_STEPS = 750


def fine_tuning(recipe: kmm.Recipe, cohort: kmm.Cohort) -> dict[str, Any]:
    """Return nothing if no pretrained encoder trains."""
    heads = {name: create(spec.encode[0], "encoder") for name, spec in recipe.inputs.items() if spec.encode}
    tuned = {name: head for name, head in heads.items() if isinstance(head, kmm.Pretrained) and head.trainable}
    if not tuned:
        return {}
    given = recipe.train.to_plain()
    pieces = np.quantile(np.sum([_pieces(cohort.inputs[name]) for name in tuned], axis=0), 0.95)
    batch_size = int(np.clip(_PIECES_IN_A_BATCH // max(pieces, 1), 2, 16 if len(cohort) < 5000 else 32))
    steps = max(len(cohort) // given.get("batch_size", batch_size), 1)
    rate = min(*map(_pretrained_rate, tuned.values()), given.get("learning_rate", np.inf))
    epochs = int(np.clip(np.ceil(_ENOUGH_STEPS / steps), 4, 20))
    return {
        "epochs": epochs,
        "patience": max(epochs // 4, 2),
        "batch_size": batch_size,
        "learning_rate": 0.001,
        "pretrained_rate": float(f"{rate:.2g}"),
        "warmup": min(steps * given.get("epochs", epochs) // 10, 500),
        "clip": 1.0,
        "bags": 1,
    }


def _pieces(records: kmm.Records) -> np.ndarray:
    """Roughly how many word pieces or image patches each sample has."""
    if records.kind != "text":
        return records.lengths * _PATCHES_IN_AN_IMAGE
    return np.bincount(records.owners, records.frame["text"].str.len(), len(records)) / _LETTERS_IN_A_PIECE


def _pretrained_rate(encoder: kmm.Pretrained) -> float:
    """Adam moves a layer's output in proportion to its width."""
    return min(max(0.03 / encoder.width, 3e-5), 3e-4)
