"""All that a run hands to its report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class Evidence:
    """Patient-level material. The report shows only aggregates of it.

    Attributes:
        recipe: The resolved recipe as YAML.
        cohort: Every sample, with `labels` to match.
        rows: The cohort's rows that `held_out` describes.
        learners: What the model is made of: each learner's title, and its mean weight over the folds.
        view: The view's name, if the outcome has several.
        other_classes: The samples of each other class whose small counts this view's would give away by subtraction.
        design: Sentences on how samples were held out and what was fitted where.
        sides: Columns `fold`, `side` (train, validation or test), `samples`, `patients`, `events`.
        audit: The audit's findings: columns `check`, `input`, `finding`. Empty when it found nothing.
        counts: What the preparers dropped, filled or cut short among the held-out samples.
        curves: Columns `fold`, `bag`, `epoch`, `train`, `validation`: the losses. Empty for an outside cohort.
        importance: Columns `input`, `variable` (empty for a whole input), `drop`, `low`, `high`: the fall in AUROC, or
            in Harrell's C, when its values are exchanged between held-out samples.
        shift: For an outside cohort, columns `input`, `variable`, `development`, `here` (means, or shares),
            `difference` (standardised), `missing_development`, `missing_here`.
        checkpoints: For each pretrained encoder, its `input`, `name`, `sha256` and `corpus`.
        provenance: The content of run.json.
    """

    name: str
    recipe: str
    cohort: Cohort
    labels: Labels
    rows: np.ndarray
    held_out: HeldOut
    learners: Mapping[str, float]
    view: str = ""
    other_classes: Sequence[np.ndarray] = ()
    design: Sequence[str] = ()
    sides: pd.DataFrame = field(default_factory=pd.DataFrame)
    audit: pd.DataFrame = field(default_factory=pd.DataFrame)
    counts: Mapping[str, int] = field(default_factory=dict)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    shift: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: Sequence[str] = ()
    subsets: Sequence[str] = ()
    checkpoints: Sequence[Mapping[str, str]] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
