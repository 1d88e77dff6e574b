"""Run folders saved in each format open whole, and their models give the risks that they gave then.

A folder here is never regenerated. A new format adds a folder, from `visits(200)` in tests/cohorts.py.
"""

from pathlib import Path

import pandas as pd
import pytest

import kmm
from kmm.model.saved import FORMAT


@pytest.mark.portable
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_run_opens_and_predicts_as_it_did(number):
    folder = Path(__file__).parent / f"format-{number}"
    run, held_out = kmm.Run(folder), pd.read_csv(folder / "held-out.csv")
    assert run.recipe.inputs == run.model.recipe.inputs
    assert run.summary()["value"].notna().all()
    assert run.model.predict(held_out)["risk"].to_numpy() == pytest.approx(run.predictions["risk"], abs=1e-4)
