from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import yaml

import kmm
from kmm.recipe.creation import create
from kmm.recipe.inputs import KINDS
from kmm.toolkit.sources import Request


@dataclass
class Started:
    """A starting recipe's text on one line, its content, and the labels that reading the file with it gives."""

    text: str
    recipe: dict
    labels: kmm.Labels

    @property
    def inputs(self):
        specs = self.recipe["inputs"].values()
        return [name for spec in specs for name in np.atleast_1d(spec.get("columns") or spec["column"])]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rng):
    return pd.DataFrame({"age": rng.integers(30, 90, 200), "died": rng.integers(0, 2, 200)})


@pytest.fixture
def start(tmp_path):
    def run(frame, outcome="died", **options):
        frame.to_csv(tmp_path / "export.csv", index=False, encoding=options.get("encoding"))
        text = kmm.init(tmp_path / "export.csv", outcome, **options)
        recipe = yaml.safe_load(text)
        settings = dict(recipe["outcome"])
        kind = settings.pop("kind", "binary")
        target = create({kind: settings})
        inputs = {name: KINDS[spec["kind"]](**spec) for name, spec in recipe["inputs"].items()}
        cohort = create({"tables": recipe["data"]}).read(Request(tmp_path / "other", inputs, outcome=target.columns))
        target = create({kind: settings | target.settle(cohort)})
        return Started(" ".join(text.replace("#", "").split()), recipe, target.labels(cohort))

    return run
