"""A stranger's frozen extractor, from `validate` to a saved model."""

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.base import registry


class Letters(kmm.Extractor):
    reads, width = "text", 2

    def checkpoint(self):
        return {"name": "letters", "sha256": "0", "corpus": "none"}

    def extract(self, items):
        return (np.float32([[len(text), text.count("x")]]) for text in items)


@pytest.fixture
def recipe_with():
    def recipe(extractor):
        kmm.register("letters")(extractor)
        inputs = {"note": kmm.Text(column="note", encode=["letters"])}
        evaluate = {"holdout": 0.3, "explain": False, "baselines": False}
        return kmm.Recipe(outcome={"column": "sick"}, inputs=inputs, learners=["logistic"], evaluate=evaluate)

    yield recipe
    registry._classes.pop("letters", None)


@pytest.fixture(scope="module")
def notes():
    """No two share a word, so only the extractor can see the signal."""
    random = np.random.default_rng(0)
    sick = random.random(200) < 0.4
    marks = random.poisson(1 + 3 * sick)
    return pd.DataFrame().assign(sick=sick.astype(int), note=[f"a{n}" + "x" * count for n, count in enumerate(marks)])


@pytest.mark.parametrize("bases", [(Letters,), (Letters, kmm.Pretrained)])
def test_it_needs_no_trainable_setting(bases, recipe_with, notes, tmp_path):
    run = kmm.run(recipe_with(type("Mine", bases, {"__module__": __name__})), notes, tmp_path)
    assert run.metrics["auroc"]["value"] > 0.8
    assert kmm.load(tmp_path).predict(notes)["risk"].tolist() == pytest.approx(
        run.model.predict(notes)["risk"].tolist()
    )


@pytest.mark.parametrize(
    ("fault", "in_validate", "in_check"),
    [
        ({"reads": ""}, "reads nothing", "declarations"),
        ({"width": kmm.Extractor.width}, "has no `width`", "declarations"),
        ({"checkpoint": lambda self: {"name": "letters"}}, "name, sha256, corpus", "the checkpoint"),
        ({"extract": kmm.Extractor.extract}, "has no `extract`", "shapes"),
        ({"width": 3}, r"\(vectors, 3\)", "shapes"),
    ],
)
def test_what_would_stop_a_run_stops_validate_and_the_check(fault, in_validate, in_check, recipe_with, notes):
    faulty = type("Faulty", (Letters,), fault)
    with pytest.raises(kmm.KmmError, match=in_validate):
        kmm.validate(recipe_with(faulty), notes)
    with pytest.raises(AssertionError, match=in_check):
        kmm.testing.check_extractor(faulty)


def test_weights_drawn_at_random_are_caught():
    class Drawn(Letters):
        def __init__(self):
            self.scale = np.float32(np.random.default_rng().lognormal(size=2))

        def extract(self, items):
            return (self.scale * (1 + vectors) for vectors in super().extract(items))

    with pytest.raises(AssertionError, match="fixed weights"):
        kmm.testing.check_extractor(Drawn)
