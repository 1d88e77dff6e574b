"""`validate` refuses what `run` would, and shows what reading did."""

from argparse import Namespace

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import small_recipe, visits
from kmm.cli.commands import validate_command

WIDE = ["marker", *(f"x{number}" for number in range(300))]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["marker"], "'marker'.*only in rows that are excluded"),
        (["marker", "form"], "'marker'.*only in rows that are excluded"),
        (["blank"], "no sample has this input"),
        (["blank", "form"], "nothing to learn from"),
    ],
)
def test_a_cohort_whose_inputs_are_empty_is_refused(columns, message):
    data = visits(100).assign(blank=np.nan)
    data = pd.concat(
        [data.drop(columns="event").assign(form="day 0"), data.drop(columns="marker").assign(form="day 90")]
    )
    recipe = small_recipe(inputs__note=None, inputs__clinical__columns=columns, data__exclude={"event": None})
    with pytest.raises(kmm.KmmError, match=message):
        kmm.validate(recipe, data)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"inputs": {"note": {"encode": [{"bert": {"weights": "./no/such/weights"}}]}}}, "no/such/weights"),
        ({"inputs": {"clinical": {"columns": WIDE, "prepare": ["mice"]}}}, "mice"),
        ({"evaluate": {"holdout": 0.3}}, "cannot be compared"),
    ],
)
def test_every_variant_is_checked_as_a_run_would_use_it(variant, message):
    study = kmm.Recipe.from_dict(small_recipe().to_dict() | {"variants": {"first": {}, "second": variant}})
    with pytest.raises(kmm.KmmError, match=rf"variants\.second: .*{message}"):
        kmm.validate(study, visits(200).reindex(columns=[*visits(1), *WIDE[1:]]))


def test_the_command_shows_exclusions_conversions_and_codes_for_missing(tmp_path):
    data = visits(200).assign(sofa=np.arange(200) % 20).astype({"marker": object})
    data.loc[:2, "sofa"], data.loc[3, "marker"], data.loc[4:9, "ward"] = -1, "<0.5", "hospice"
    data.to_csv(tmp_path / "visits.csv", index=False)
    changes = {"data__exclude": {"ward": "hospice"}, "inputs__clinical__columns": ["marker", "sofa"]}
    small_recipe(data__samples="visits.csv", **changes).save(tmp_path / "recipe.yaml")
    shown = validate_command(Namespace(recipe=tmp_path / "recipe.yaml", set=[], data=None))
    assert "194 samples" in shown
    assert "6  ward is hospice" in shown
    assert "1  marker: values below or above a limit" in shown
    assert 'missing: {"sofa": [-1]}' in shown
    assert kmm.validate(tmp_path / "recipe.yaml")["check"].tolist() == ["code for missing"]
