"""Run folders saved in each format open whole, and their models give the risks that they gave then.

A folder here is never regenerated. A new format adds folders, from `visits` in tests/invented_cohorts.py.
"""

from pathlib import Path

import pandas as pd
import pytest

import kmm
from kmm.model.storing import FORMAT

STORED = Path(__file__).parent


def test_every_format_has_a_stored_run():
    assert all((STORED / f"format-{number}").is_dir() for number in range(1, FORMAT + 1))


@pytest.mark.portable
@pytest.mark.parametrize("name", sorted(folder.name for folder in STORED.glob("format-*")))
def test_a_stored_run_opens_and_predicts_as_it_did(name, monkeypatch):
    monkeypatch.chdir(STORED / name)  # where a DataFrame's long files are sought
    run = kmm.Run(STORED / name)
    for key, spec in run.recipe.inputs.items():
        settled = run.model.recipe.inputs[key].to_plain()
        assert all(value is None or settled[setting] == value for setting, value in spec.to_plain().items())
    assert run.summary()["value"].notna().all()
    for held_out in (pd.read_csv("held-out.csv"), "held-out.csv"):
        assert run.model.predict(held_out)["risk"].to_numpy() == pytest.approx(run.predictions["risk"], abs=1e-4)


@pytest.mark.parametrize(("name", "outdated"), [("format-1-survival", True), ("format-1-blend", False)])
def test_an_old_survival_model_asks_to_be_retrained(name, outdated, caplog):
    kmm.load(STORED / name)
    assert ("should be retrained" in caplog.text) == outdated
