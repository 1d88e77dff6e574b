import numpy as np
import pandas as pd
import pytest
import yaml

import kmm
from kmm.recipe.inputs import KINDS
from kmm.registry import create
from kmm.toolkit.sources import Request

ROWS = 200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rng):
    return pd.DataFrame({"age": rng.integers(30, 90, ROWS), "died": rng.integers(0, 2, ROWS)})


@pytest.fixture
def start(tmp_path):
    """Return the recipe's text and content, and the labels that reading the file with it gives."""

    def run(frame, outcome="died", **options):
        frame.to_csv(tmp_path / "export.csv", index=False)
        text = kmm.init(tmp_path / "export.csv", outcome, **options)
        recipe = yaml.safe_load(text)
        inputs = {name: KINDS[spec["kind"]](**spec) for name, spec in recipe["inputs"].items()}
        request = Request(tmp_path / "elsewhere", inputs, outcome=(recipe["outcome"]["column"],))
        cohort = create({"tables": recipe["data"]}).read(request)
        return (
            " ".join(text.replace("#", "").split()),
            recipe,
            create({"binary": recipe["outcome"]}).labels(cohort).event,
        )

    return run


def test_each_column_finds_its_use_or_a_reason(start, frame, rng, tmp_path):
    (tmp_path / "films").mkdir()
    for film in range(50):
        (tmp_path / "films" / f"f{film}.png").touch()
    text, recipe, _ = start(
        frame.assign(
            visit_id=rng.permutation(ROWS) * 7,
            PatientID=rng.integers(0, 30, ROWS),
            smoking=rng.integers(1, 4, ROWS),
            num_stays=rng.integers(0, 4, ROWS),
            sex=rng.choice(["m", "f"], ROWS),
            report=[" ".join(rng.choice(["pain", "no", "mild", "fever"], 8)) for _ in range(ROWS)],
            film=[f"films/f{film}.png" for film in rng.integers(0, 50, ROWS)],
            scan=[f"f{film}" for film in rng.integers(0, 50, ROWS)],
            lost=[f"{row}.dcm" for row in range(ROWS)],
            seen=pd.date_range("2024-01-01", periods=ROWS),
            hospital="north",
            status=np.where(frame["died"], "dead", "alive"),
            bill=frame["died"] * 100 + rng.random(ROWS),
            days_to_death=rng.integers(1, 900, ROWS),
            sbp=["secret", *rng.integers(90, 180, ROWS - 1)],
            part=rng.choice(["train", "test"], ROWS),
        )
    )
    assert (recipe["data"]["id"], recipe["data"]["patient"]) == ("visit_id", "PatientID")
    assert recipe["evaluate"] == {"split": "part"}
    assert recipe["inputs"] == {
        "clinical": {
            "kind": "table",
            "columns": ["age", "smoking", "num_stays", "sex"],
            "categories": ["smoking", "sex"],
        },
        "text": {"kind": "text", "column": ["report"]},
        "image": {"kind": "image", "column": "film"},
        "image_2": {"kind": "image", "column": "scan", "pattern": "films/{}.png"},
    }
    for reason in [
        "lost: it names images",
        "seen: it holds dates",
        "hospital: it is the same",
        "status: it is a copy",
        "bill: alone it predicts",
        "kind: survival, column: died, time: days_to_death",
        "row 2, column 'sbp': this is not a number",
    ]:
        assert reason in text
    assert "secret" not in text


def test_a_repeated_identifier_is_offered_as_the_patient(start, frame, rng):
    frame["record_no"] = rng.integers(0, 150, ROWS)
    text, recipe, _ = start(frame)
    assert "patient" not in recipe["data"]
    assert "look like identifiers: record_no" in text
    assert start(frame, patient="Record No")[1]["data"]["patient"] == "record_no"


@pytest.mark.parametrize(
    ("values", "event"),
    [
        (["Yes"] * 150 + ["no"] * 50, "Yes"),
        (["NO"] * 100 + [">30"] * 70 + ["<30"] * 30, "<30"),
        ([1] * 150 + [2] * 50, 2),
        (["Normal"] * 80 + [f"finding {number}" for number in range(120)], "Normal"),
    ],
)
def test_the_event_is_chosen(start, frame, values, event):
    assert start(frame.assign(died=values))[2].tolist() == [value == event for value in values]


def test_rows_without_an_outcome_are_excluded_in_plain_sight(start, frame):
    text, recipe, labels = start(frame.assign(died=frame["died"].mask(frame.index < 3)))
    assert (recipe["data"]["exclude"], len(labels)) == ({"died": [None]}, ROWS - 3)
    assert "3 rows lack" in text


@pytest.mark.parametrize(
    ("values", "message"),
    [(0, "two classes"), (np.arange(ROWS) / 7, "200 different"), (["yes", "no"] * 99 + ["no", "yse"], "row 201")],
)
def test_an_unusable_outcome_is_refused(start, frame, values, message):
    with pytest.raises(kmm.KmmError, match=message):
        start(frame.assign(died=values))


def test_any_column_name_stays_text(start, frame, rng):
    names = [
        "no",
        "1e3",
        "007",
        "a: b",
        "x, [y]",
        "#c",
        "!!python/none",
        "*a",
        'q"\\',
        "two\nlines",
        "é🙂",
        "~",
        "null",
    ]
    frame = frame.assign(**{name: rng.random(ROWS) for name in names}, **{"same\nfusion: x": 1})
    text, recipe, _ = start(frame.rename(columns={"died": "on"}), "on")
    assert recipe["inputs"]["clinical"]["columns"] == ["age", *names]
    assert set(recipe) == {"name", "data", "outcome", "inputs", "evaluate"}
    assert text.isascii()


@pytest.mark.parametrize(
    ("file", "outcome", "used", "unused"),
    [
        ("openi/indiana_reports.csv", "Problems", "findings", "MeSH"),
        ("smart/smarto.csv", "EVENT", "AGE", "TEVENT"),
        ("womens-clothing/reviews.csv.gz", "Recommended IND", "Review Text", "Clothing ID"),
    ],
)
def test_public_data(real_data, file, outcome, used, unused):
    inputs = yaml.safe_load(kmm.init(real_data / file, outcome))["inputs"].values()
    columns = [name for spec in inputs for name in spec.get("columns") or spec["column"]]
    assert used in columns
    assert unused not in columns
