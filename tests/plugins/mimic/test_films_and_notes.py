from pathlib import Path

import pandas as pd
import pytest

import kmm

FILMS, NOTES = {"films": kmm.Image()}, {"notes": kmm.Text()}


def film_names(cohort):
    return [Path(path).stem for path in cohort.inputs["films"].frame["path"]]


def vectors(cohort, name):
    records = cohort.inputs[name]
    return list(zip(records.owners, records.frame["item"], records.matrix[records.frame["row"], 0], strict=True))


def test_films_are_linked_by_patient_and_time(hospital):
    hospital.stay(101, "03-01 14:00", edregtime="03-01 10:00")
    hospital.stay(201, "03-01 14:00", "03-05 00:06")
    hospital.film(101, "ward", "03-01", 160000, "PA")
    hospital.film(101, "emergency", "03-01", 110000)
    hospital.film(101, "lateral", "03-02", view="LATERAL")
    hospital.film(101, "after", "03-05", 150000)
    hospital.film(101, "untimed", "03-03", None)
    hospital.film(201, "clinic", "03-01", 110000)
    hospital.film(201, "night", "03-05", 512.3)
    hospital.film(901, "stranger", "03-02")
    cohort = hospital.read(FILMS)
    assert film_names(cohort) == ["emergency", "ward", "night"]
    assert cohort.inputs["films"].lengths.tolist() == [2, 1]
    assert cohort.counts == {
        "films: films that are not frontal": 1,
        "films: frontal films that lack an id or a time": 1,
        "films: frontal films outside the cohort's stays": 2,
        "films: frontal films taken within 24 hours after discharge": 1,
    }
    newest = hospital.read({"films": kmm.Image(last=1)})
    assert film_names(newest) == ["ward", "night"]
    assert newest.counts["films: frontal films older than those that are kept"] == 1


def test_a_missing_jpeg_stops_training_but_not_prediction(hospital, caplog):
    hospital.stay(101)
    hospital.film(101, "here", "03-02")
    hospital.film(101, "gone", "03-03")
    next(hospital.folder.rglob("gone.jpg")).unlink()
    with pytest.raises(kmm.KmmError, match=r"1 of the cohort's 2 films are missing, such as .*gone\.jpg"):
        hospital.read(FILMS)
    cohort = hospital.read(FILMS, purpose="predict")
    assert film_names(cohort) == ["here"]
    assert cohort.counts == {"films: films whose file is missing": 1}
    assert "gone.jpg" in caplog.text


def test_when_a_summary_is_available(hospital):
    text = 'Name: ___\n\nSaid "fine", left.\r\n101,DS,\n'
    for stay, stored in ((101, "03-05 12:00"), (201, "03-05 18:00"), (301, None), (401, "03-04 20:00")):
        hospital.stay(stay)
        hospital.note(stay, f"{text}{stay}", stored)
    hospital.note(101, "A second one.", "03-06")
    hospital.note(101, "An addendum.", "03-05 08:00", "AD")
    hospital.stay(501)
    hospital.note(501, " \n")

    retrospective, bedside = (hospital.read(NOTES, view=view) for view in ("retrospective", "bedside"))
    assert retrospective.inputs["notes"].frame["text"].tolist() == [f"{text}{stay}" for stay in (101, 201, 301, 401)]
    assert retrospective.counts == {
        "notes: addenda, which are not used": 1,
        "notes: further summaries of one stay, which are not used": 1,
        "notes: summaries stored after discharge, and used": 1,
        "notes: summaries with no storetime, used": 1,
        "notes: summaries whose storetime is before their charttime": 1,
        "notes: summaries that are blank": 1,
    }
    assert bedside.inputs["notes"].lengths.tolist() == [1, 0, 0, 1, 0]
    assert (retrospective.late, bedside.late) == ({"notes": 0}, {"notes": 1})


def test_vectors_follow_the_rules_of_their_films_and_notes(hospital):
    hospital.stay(101)
    hospital.stay(201)
    for stay, name, day in ((101, "b", "03-04"), (101, "a", "03-02"), (101, "late", "03-06"), (201, "c", "03-02")):
        hospital.film(stay, name, day)
    notes = [hospital.note(101, "", "03-07"), hospital.note(201, ""), hospital.note(201, "", note_type="AD")]
    hospital.write()
    for path in hospital.folder.rglob("*.jpg"):
        path.unlink()
    hospital.frame("note/discharge").drop(columns="text").to_csv(hospital.folder / "note/discharge.csv.gz", index=False)
    tables = {
        "films": {"dicom_id": ["late", "b", "a"], "study_id": 5, "f0": [9, 2, 1]},
        "notes": {"note_id": [*notes, notes[1]], "chunk": [0, 10, 0, 9], "f0": [1, 3, 9, 2]},
        "stays": {"hadm_id": [201, 101], "f0": [2, 1]},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_parquet(hospital.folder / f"{name}.parquet")
    inputs = {name: kmm.Vectors(file=f"{name}.parquet") for name in tables}

    cohort = hospital.read(inputs, write=False, needs_summary=True, view="retrospective")
    assert vectors(cohort, "films") == [(0, 0, 1), (0, 1, 2)]
    assert cohort.counts["films: with no vector in the file"] == 1
    assert vectors(cohort, "notes") == [(0, 0, 1), (1, 0, 2), (1, 0, 3)]
    assert vectors(hospital.read(inputs, write=False, view="bedside"), "stays") == [(1, 0, 2)]

    (hospital.folder / "note/discharge.csv.gz").unlink()
    by_stay = {"stays": inputs["stays"]}
    assert vectors(hospital.read(by_stay, write=False, view="retrospective"), "stays") == [(0, 0, 1), (1, 0, 2)]
    with pytest.raises(kmm.KmmError, match=r"(?s)lacks MIMIC-IV-Note.*inputs\.stays: .*view: retrospective"):
        hospital.read(by_stay, write=False)


@pytest.mark.parametrize(
    ("text", "message"), [("id,f0\n1,2\n", "needs a column dicom_id"), ("hadm_id,f0\n7,2\n", "No hadm_id in v.csv")]
)
def test_vectors_that_fit_no_stay(hospital, text, message):
    hospital.stay(101)
    hospital.write()
    (hospital.folder / "v.csv").write_text(text)
    with pytest.raises(kmm.KmmError, match=message):
        hospital.read({"v": kmm.Vectors(file="v.csv")}, view="retrospective")


@pytest.mark.parametrize("purpose", ["predict", "evaluate"])
def test_a_saved_model_does_without_notes_and_films(hospital, caplog, purpose):
    hospital.stay(101)
    inputs = FILMS | NOTES | {"v": kmm.Vectors(file="v.csv")}
    cohort = hospital.read(inputs, purpose=purpose, min_studies=2, needs_summary=True)
    assert [records.lengths.tolist() for records in cohort.inputs.values()] == [[0]] * 3
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 3
    assert len(cohort.warnings) == 2 * (purpose == "evaluate")
