import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import kmm

ROWS = 200


def test_each_column_finds_its_use_or_a_reason(start, frame, rng, tmp_path):
    (tmp_path / "films").mkdir()
    for film in range(50):
        (tmp_path / "films" / f"f{film}.png").touch()
    started = start(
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
            sbp=["secret 12", *rng.integers(90, 180, ROWS - 1)],
            part=rng.choice(["train", "test"], ROWS),
        )
    )
    assert (started.recipe["data"]["id"], started.recipe["data"]["patient"]) == ("visit_id", "PatientID")
    assert started.recipe["evaluate"] == {"split": "part"}
    assert started.recipe["inputs"] == {
        "clinical": {
            "kind": "table",
            "columns": ["age", "smoking", "num_stays", "sex"],
            "numbers": ["age", "num_stays"],
            "categories": ["smoking", "sex"],
        },
        "text": {"kind": "text", "column": ["report"]},
        "image": {"kind": "image", "column": "film"},
        "image_2": {"kind": "image", "column": "scan", "pattern": "films/{}.png"},
    }
    for reason in [
        "sex category: it has 2 labels",
        "lost: it names images",
        "seen: it holds dates",
        "hospital: it is the same",
        "status: this column is a copy",
        "bill: it gives the outcome away",
        "row 2, column 'sbp': this is not a number",
    ]:
        assert reason in started.text
    assert "secret" not in started.text


def test_measurements_stay_numbers_and_codes_do_not_whatever_their_names(start, frame, rng):
    lab = rng.lognormal(size=ROWS).round(2)
    numbers = {
        "in tens": rng.integers(9, 17, ROWS) * 10,
        "counted": rng.poisson(0.8, ROWS),
        "scale": rng.binomial(9, 0.5, ROWS) + 1,
        "under a limit": np.where(lab < 1.2, "<0.02", lab),
        "with a unit": [f"{value} mmol/L" for value in lab],
        "coded gaps": np.where(rng.random(ROWS) < 0.1, -99, rng.integers(0, 20, ROWS)),
    }
    codes = {
        "even": rng.integers(1, 8, ROWS),
        "lettered": rng.choice([*"12356789", "10", "11", "4A+", "4A-"], ROWS),
        "uneven": rng.choice(np.arange(1, 13), ROWS, p=np.resize([0.16, 0.01, 0.08], 12)),
    }
    recipe = start(frame.assign(**numbers, **codes)).recipe
    assert recipe["inputs"]["clinical"]["numbers"] == ["age", *numbers]
    assert recipe["inputs"]["clinical"]["categories"] == list(codes)
    assert recipe["data"]["missing"] == {"coded gaps": [-99]}


@pytest.mark.parametrize(
    "phrases",
    [["咳嗽三天，", "无发热，", "神志清楚，", "心脏增大，"], ["ไอสามวัน", "ไม่มีไข้", "ปวดท้อง", "หัวใจโต"]],  # noqa: RUF001
)
def test_text_without_spaces_is_text(start, frame, rng, phrases):
    started = start(frame.assign(**{"病历": ["".join(rng.choice(phrases, 8)) + str(row) for row in range(ROWS)]}))
    assert started.recipe["inputs"]["text"]["column"] == ["病历"]
    assert "id" not in started.recipe["data"] and "- 病历" in started.text


def invented(rng, syllables, length):
    return np.array(["".join(rng.choice(list(syllables), length)) for _ in range(ROWS)], object)


def test_names_and_addresses_are_left_out_by_their_content(start, frame, rng):
    latin = np.char.capitalize(invented(rng, ["ka", "ro", "mi", "tel", "bus", "no"], 4).astype(str)).astype(object)
    personal = {
        "a": latin,
        "b": latin[::-1] + " van " + latin,
        "c": [name.capitalize() for name in invented(rng, ["ко", "ва", "лин", "зу", "ше"], 4)],
        "d": invented(rng, "王李张", 1) + invented(rng, "伟芳娜敏静丽强磊", 2),
        "e": invented(rng, "بتثجحخدذ", 5),
        "f": latin + "straat " + rng.integers(1, 99, ROWS).astype(str),
        "g": latin + "@example.org",
        "Nachname": rng.choice(latin[:6], ROWS),
    }
    kept = {
        "complaint": rng.choice(["Chest Pain", "Fever", "Fall", "Headache", "Cough", "Back Pain"], ROWS),
        "主诉": rng.choice(["腹痛", "发热", "头晕", "胸闷", "咳嗽", "外伤"], ROWS),
        "drug name": rng.choice(["Aspirin", "Warfarin", "Heparin"], ROWS),
    }
    started = start(frame.assign(**personal, **kept))
    assert started.inputs == ["age", *kept] and set(started.recipe["data"]) == {"samples"}
    assert not any(cell in started.text for cells in personal.values() for cell in cells)


def test_a_one_sided_leak_goes_and_strong_honest_predictors_stay(start, rng):
    size, grade = rng.gamma(1, 15, 2000).round(1), rng.choice(4, 2000, p=[0.6, 0.25, 0.1, 0.05])
    died = rng.random(2000) < expit(-6 + size / 7 + 1.2 * grade)
    frame = pd.DataFrame({"size": size, "grade": grade, "died": died, "x": died | (rng.random(2000) < 0.5)})
    started = start(frame.assign(z=np.where(died & (rng.random(2000) < 0.5), rng.random(2000), np.nan)))
    assert started.inputs == ["size", "grade"]


def test_any_column_name_stays_text(start, frame, rng):
    names = ["no", "1e3", "007", "a: b", "x, [y]", "#c", "!!python/none", "*a", 'q"\\', "two\nlines", "é🙂", "~"]
    names += ["null", "a\u2028b", "a\x85b", "a\x1b[0m", "a\u202eb", "возраст"]
    frame = frame.assign(**{name: rng.random(ROWS) for name in names}, **{"same\nfusion: x": 1})
    started = start(frame.rename(columns={"died": "on"}), "on")
    assert started.inputs == ["age", *names]
    assert set(started.recipe) == {"name", "data", "outcome", "inputs", "evaluate"}
    assert started.text.isprintable() and "é🙂" in started.text


def test_the_encoding_is_written_down(start, frame, rng):
    started = start(frame.assign(**{"диагноз": rng.choice(["сепсис", "нет"], ROWS)}), encoding="cp1251")
    assert started.recipe["data"]["encoding"] == "cp1251" and started.inputs == ["age", "диагноз"]


@pytest.fixture
def visits(rng):
    people = pd.DataFrame({"k": rng.permutation(100) + 500, "a": rng.integers(30, 90, 100), "h": rng.normal(size=100)})
    return people.loc[people.index.repeat(4)].assign(died=rng.integers(0, 2, 400), lab=rng.random(400))


def test_the_patient_is_found_by_content_or_named(start, visits):
    started = start(visits)
    assert started.recipe["data"]["patient"] == "k" and started.inputs == ["a", "h", "lab"]
    assert start(visits, patient="A").recipe["data"]["patient"] == "a"


def test_a_doubtful_patient_is_asked_about(start, visits, rng):
    visits = visits.drop(columns="a").assign(h=visits["h"].where(rng.random(400) < 0.85, rng.normal(size=400)))
    with pytest.raises(kmm.KmmError, match=r"'k' .*--patient COLUMN.*--patient none"):
        start(visits)
    assert start(visits, patient="k").recipe["data"]["patient"] == "k"
    assert "patient" not in start(visits, patient="none").recipe["data"]


@pytest.mark.parametrize("name", ["k", "patient_id"])
def test_an_identifier_on_first_rows_only_is_refused(start, visits, name):
    visits["k"] = visits["k"].mask(visits["k"].duplicated())
    with pytest.raises(kmm.KmmError, match=f"row 3 .*{name}.*first row"):
        start(visits.rename(columns={"k": name}))


def test_an_outcome_on_another_row_is_refused(start, frame):
    with pytest.raises(kmm.KmmError, match=r"are empty in .* 'age'"):
        start(pd.concat([frame[["age"]].assign(visit="first"), frame[["died"]].assign(visit="last")]))


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("Ziekenhuis", ["Noord", "Zuid"]),
        ("id_centro", [1, 2, 3]),
        ("SITEID", [101, 205, 307]),
        ("site", ["A", "B", "C"]),
        ("site", ["Royal Hospital", "St Anne"]),
        ("inst", [1, 2, 3, 4, 5, 6]),
        ("医院", ["一院", "二院"]),
    ],
)
def test_a_site_is_left_out_and_offered_for_evaluation(start, frame, rng, name, levels):
    started = start(frame.assign(**{name: rng.choice(levels, ROWS)}))
    assert started.inputs == ["age"]
    assert f"evaluate: {{site: {name}}}" in started.text


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("site", ["trunk", "arm", "leg"]),
        ("tumour_site", [1, 2, 3]),
        ("hospital", ["yes", "no"]),
        ("hospital_days", [1, 2, 3]),
        ("hosp", [0, 0, 0, 0, 1, 1, 2]),
        ("cohort", [1940, 1950, 1960]),
    ],
)
def test_what_only_sounds_like_a_site_stays(start, frame, rng, name, levels):
    assert start(frame.assign(**{name: rng.choice(levels, ROWS)})).inputs == ["age", name]


def test_a_column_filed_among_the_outcomes_stays_with_a_caution(start, frame, rng):
    table = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["a", "b"]).join(frame)
    table = table.assign(disposition=rng.choice(["home", "ward"], ROWS), review=rng.normal(size=ROWS))
    started = start(table)
    assert started.inputs == ["a", "b", "age", "review"]
    assert started.text.count("CHECK") == 1
    assert "review number: it has decimals. CHECK: it stands among the outcomes" in started.text


@pytest.mark.parametrize(("rows_each", "expected"), [(1, "patient_id"), (2, None)])
def test_a_patient_with_one_row_gives_it_its_id(start, frame, rows_each, expected):
    data = start(frame.assign(patient_id=np.arange(200) // rows_each + 1)).recipe["data"]
    assert (data["patient"], data.get("id")) == ("patient_id", expected)
