"""The page of `kmm explain`, on a word, a day and a patch of an image whose effects were planted."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

import kmm
from invented_cohorts import fitted
from kmm.cli.main import main

COUNT = 400
FILLER = ["chest", "film", "lungs", "heart", "view", "today", "stable", "line"]


@kmm.register("brightness")
class Brightness(kmm.Extractor):
    reads, width = "image", 16

    def checkpoint(self):
        return {"name": "brightness", "sha256": "0", "corpus": "none"}

    def extract(self, items):
        for path in items:
            with Image.open(path) as image:
                yield np.float32(image.resize((4, 4), Image.Resampling.BOX)).reshape(1, 16)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The word "effusion", a high lactate on the last day and a bright patch at the upper right each raise the risk."""
    folder, random = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    word, lactate, patch = planted = random.random((3, COUNT)) < 0.4
    planted[:, 0] = True
    notes = [" ".join(random.permutation([*random.choice(FILLER, 5), *["effusion"] * int(has)])) for has in word]
    # The first sample's note is too long for each word to be tried, and holds markup.
    notes[0] = " ".join(f"w{n}" for n in range(400)) + " <script>stable</script> Effusion, chest EFFUSION."
    for sample, bright in enumerate(patch):
        pixels = random.integers(60, 100, (32, 48), np.uint8)
        pixels[8:16, 36:] += np.uint8(120 * bright)
        Image.fromarray(pixels).save(folder / f"{sample}.png")
    score = 2.5 * planted.sum(axis=0) - 4 + random.logistic(size=COUNT) * 0.7
    samples = {"id": range(COUNT), "day": 10, "age": random.normal(60, 9, COUNT).round(), "note": notes}
    samples |= {"film": [f"{n}.png" for n in range(COUNT)], "died": (expit(score) > 0.5).astype(int), "score": score}
    pd.DataFrame(samples).assign(grade=np.digitize(score, [-2, 1])).to_csv(folder / "samples.csv", index=False)
    values = random.normal(1, 0.3, (COUNT, 3)) + np.outer(lactate, [0, 0, 3])
    labs = {"id": np.repeat(range(COUNT), 3), "day": [8, 9, 10] * COUNT, "code": "lactate", "value": values.ravel()}
    pd.DataFrame(labs).to_csv(folder / "labs.csv", index=False)
    return folder


def model_of(folder, outcome, learner):
    recipe = kmm.Recipe(
        data={"samples": "samples.csv", "id": "id", "time": "day"},
        outcome=outcome,
        inputs={
            "clinical": kmm.Table(columns=["age"]),
            "labs": kmm.Events(file="labs.csv", time="day", code="code", value="value"),
            "note": kmm.Text(column="note"),
            "film": kmm.Image(column="film", encode=["brightness"]),
        },
        learners=[learner],
        train={"bags": 1},
        evaluate={"holdout": 0.1, "baselines": False},
    )
    return fitted(recipe, folder)[0]


@pytest.mark.parametrize(
    ("outcome", "learner", "column"),
    [
        ({"column": "died"}, "logistic", "risk"),
        ({"kind": "multiclass", "column": "grade"}, "logistic", "p_2"),
        ({"kind": "regression", "column": "score"}, "linear", "value"),
    ],
)
def test_the_page_shows_what_was_planted(folder, tmp_path, outcome, learner, column):
    model, path = model_of(folder, outcome, learner), tmp_path / "page.html"
    effects = kmm.explain(model, folder, 0, page=path)
    effects = effects[effects["column"] == column] if "column" in effects else effects
    strongest = effects.loc[effects.groupby("level")["effect"].idxmax()].set_index("level")
    assert strongest["part"][["word", "day", "region"]].tolist() == [
        "effusion",
        "the last day",
        "film 1 of 1, 38% down and 88% across",
    ]
    samples = pd.read_csv(folder / "samples.csv")
    samples.loc[0, "note"] = re.sub("(?i)effusion", "", samples["note"][0])
    samples.to_csv(folder / "without.csv", index=False)
    assert strongest["without"]["word"] == pytest.approx(model.predict(folder / "without.csv")[column][0], abs=1e-6)

    page = path.read_text()
    assert "<b>Patient data.</b>" in page and path.stat().st_mode & 0o077 == 0
    assert "<script" not in page and "&lt;" in page and page.count("data:image/jpeg") == 1
    assert page.count("<details") == len(model.outcome.prediction_columns)
    opened = page.split("<details open>")[1].split("</details>")[0]
    assert f"What moved {column} " in opened and "The 104 words" in opened
    assert re.findall(r"213 94 0 / 0\.65\)\" title=\"[^\"]*\">(\w+)<", opened) == ["Effusion", "EFFUSION"]
    cells = re.findall(r'<rect x="(\d)" y="(\d)"[^>]*213 94 0 / ([\d.]+)', opened)
    across, down, _ = max(cells, key=lambda cell: float(cell[2]))
    assert across in "67" and down in "23"


def test_the_command_replaces_only_its_own_page_and_allows_for_absent_inputs(folder, tmp_path):
    model_of(folder, {"column": "died"}, "logistic").save(tmp_path / "model.kmm")
    samples = pd.read_csv(folder / "samples.csv")
    samples.loc[1, ["note", "film"]] = "effusion", None
    samples.to_csv(folder / "new.csv", index=False)
    command = ["explain", str(tmp_path / "model.kmm"), "--data", str(folder / "new.csv"), "--id", "1", "--out"]
    for _ in range(2):
        assert not main([*command, str(tmp_path / "page.html")])
    assert "This sample has no film." in (tmp_path / "page.html").read_text()
    (tmp_path / "report.html").write_text("<!doctype html>")
    with pytest.raises(kmm.KmmError, match="not an earlier result"):
        kmm.explain(tmp_path / "model.kmm", folder, 1, page=tmp_path / "report.html")
