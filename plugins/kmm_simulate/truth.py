"""The true risk: a logistic model whose every term is written down."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit


def truth_table(ids: np.ndarray, terms: Mapping[str, Any]) -> pd.DataFrame:
    """Return `id`, `risk` and the terms, which add up to the log-odds of `risk`."""
    table = pd.DataFrame({"id": ids, **terms}).round(4)
    table.insert(1, "risk", expit(table[list(terms)].sum(axis=1)).round(8))
    return table
