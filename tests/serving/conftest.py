from types import SimpleNamespace

import pytest

import kmm
from invented_cohorts import visits
from kmm.base import registry
from served_models import MeanLevel, quick_model, running, ward


@pytest.fixture(scope="module")
def table():
    """A served model of numbers and categories."""
    samples = visits(300).assign(smoker=lambda own: (own["marker"] > 0.5).astype(int), grade=[1, 2, 3] * 100)
    columns = kmm.Table(columns=["marker", "noise", "ward", "smoker", "grade"], categories=["grade"])
    recipe = kmm.Recipe(
        data={"id": "visit", "patient": "patient"}, outcome={"column": "event"}, inputs={"own": columns}
    )
    model = quick_model(recipe, samples)
    with running(model) as client:
        yield SimpleNamespace(model=model, samples=samples, client=client)


@pytest.fixture(scope="module")
def multimodal(tmp_path_factory):
    """A served model of a table, events, notes and an image."""
    kmm.register("mean_level")(MeanLevel)
    folder = tmp_path_factory.mktemp("ward")
    model, stays, labs, notes = ward(folder)
    with running(model) as client:
        yield SimpleNamespace(model=model, folder=folder, stays=stays, labs=labs, notes=notes, client=client)
    del registry._classes["mean_level"]
