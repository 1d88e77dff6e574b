"""Training settles every guess, and new data are held to it."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import kmm
from invented_cohorts import fitted
from kmm.model import sourcing
from kmm.recipe.creation import create

SAMPLES = "id,patient,at|" + "|".join(f"{n},p{n},2024-03-10 12:00" for n in range(10))
LABS = "id,time,code,value|" + "|".join(f"{n},2024-03-{9 + n % 2 * 2:02},crp,{n}.5" for n in range(10))
KEYS = {"id": "id", "patient": "patient", "time": "at"}


@pytest.fixture
def trained(files, tmp_path):
    """Read the files for training, and return a function that reads them again as a saved model would."""

    def train(spec, data=KEYS, graph=None, **tables):
        files(**{"samples": SAMPLES, "long": LABS} | tables)
        recipe = kmm.Recipe(data={"samples": "samples.csv", **data}, outcome={"column": "id"}, inputs={"x": spec})
        recipe = sourcing.located(recipe.override({"graph": graph}), tmp_path)
        saved = sourcing.as_saved(recipe.override(sourcing.read(recipe).settled))

        def read_new(changes=(), purpose="predict", **tables):
            files(**tables)
            return sourcing.read_new(saved.override(changes), tmp_path, purpose)

        read_new.recipe = saved
        return read_new

    return train


def values(cohort):
    return cohort.inputs["x"].frame["value"].tolist()


def test_a_leading_zero_is_a_number(trained):
    cohort = trained(kmm.Events(file="long.csv"))(long=LABS.replace("0.5", "07"))
    assert values(cohort) == [7, 2.5, 4.5, 6.5, 8.5]


def test_a_long_files_conversions_are_counted_under_its_input(trained):
    cohort = trained(kmm.Events(file="long.csv"))(long=LABS.replace("0.5", "<0.5"))
    assert cohort.counts == {"x: value: values below or above a limit, read as the limit": 1}


def test_an_emptied_value_column_is_counted(trained):
    cohort = trained(kmm.Events(file="long.csv"))(long="id,time,code,value|0,2024-03-09,crp,|1,2024-03-09,crp,")
    assert cohort.counts == {"x: rows without values, since the column 'value' is empty": 2}


def test_a_model_of_the_first_edition_still_reads_windows_1252(trained, tmp_path):
    read_new = trained(kmm.Table(columns=["ward"]), {"edition": 1}, samples="id,ward|1,a")
    for encoding in ("cp1252", "utf-8"):
        (tmp_path / "samples.csv").write_text("ward\nGériatrie\n", encoding)
        assert read_new().inputs["x"].frame["ward"].tolist() == ["gériatrie"]


@pytest.mark.parametrize("purpose", ["predict", "evaluate"])
def test_a_renamed_column_is_refused_until_it_is_named(trained, purpose):
    read_new = trained(kmm.Events(file="long.csv"))
    for setting in ("time", "code", "value"):
        with pytest.raises(kmm.KmmError, match=rf"no column '{setting}'.*--set inputs\.x\.{setting}="):
            read_new(purpose=purpose, long=LABS.replace(setting, "other"))
        assert values(read_new({f"inputs.x.{setting}": "other"}, purpose)) == [0.5, 2.5, 4.5, 6.5, 8.5]


def test_flagging_goes_on_without_values_but_never_without_times(trained):
    read_new = trained(kmm.Events(file="long.csv"))
    cohort = read_new({"checks": "flag"}, long=LABS.replace("value", "result"))
    assert np.isnan(values(cohort)).tolist() == [True] * 5
    assert cohort.counts == {"x: rows without values, since the column 'value' is missing": 10}
    with pytest.raises(kmm.KmmError, match="later records"):
        read_new({"checks": "flag"}, long=LABS.replace("time", "drawn"))


def test_columns_that_training_lacked_are_not_taken_up(trained):
    read_new = trained(kmm.Events(file="long.csv"), long="patient,code|p1,b|p1,a")
    spec = read_new.recipe.inputs["x"]
    assert (spec.time, spec.value, spec.joined_by, spec.order, spec.coverage) == (False, False, "patient", "file", 0.1)
    records = read_new(long="id,patient,time,code,value|5,p1,2030-01-02,b,1|5,p1,2030-01-01,a,2").inputs["x"]
    assert (records.lengths[1], records.frame["code"].tolist()) == (2, ["b", "a"])
    assert records.frame["value"].isna().all()


def test_vectors_keep_their_columns_their_chunks_and_their_join(trained):
    read_new = trained(kmm.Vectors(file="long.csv"), long="id,chunk,f10,f2|1,1,4,3|1,0,2,1")
    records = read_new(long="id,extra,f2,chunk,f10|1,9,3,1,4|1,9,1,0,2").inputs["x"]
    assert records.matrix[records.frame["row"]].tolist() == [[1, 2], [3, 4]]
    for header, missing in (("id,chunk,f10,f3", "f2"), ("id,piece,f10,f2", "chunk"), ("patient,chunk,f10,f2", "id")):
        with pytest.raises(kmm.KmmError, match=f"no column '{missing}'"):
            read_new(long=f"{header}|1,1,4,3")


@pytest.mark.parametrize("long", [LABS, "id,time,code,value", "id", ""])
def test_a_new_patient_without_records_is_scored_alone(trained, long):
    visits = "id,patient,at|" + "|".join(f"{n},new,2024-03-10 12:00" for n in range(70, 75))
    read_new = trained(kmm.Events(file="long.csv"))
    cohort = read_new({"inputs.at": {"kind": "text", "column": "at"}}, samples=visits, long=long)
    assert cohort.inputs["x"].lengths.tolist() == [0] * 5
    assert [count for what, count in cohort.counts.items() if what.startswith("x: samples without it")] == [5]


def test_a_batch_that_its_long_file_does_not_match_is_refused(trained):
    read_new = trained(kmm.Events(file="long.csv"))
    strangers = LABS.replace("|", "|50")
    with pytest.raises(kmm.KmmError, match=r"inputs\.x.*long\.csv, column 'id'.*0 of 10 patients.*checks=flag"):
        read_new(long=strangers)
    assert read_new({"checks": "flag"}).inputs["x"].frame.empty
    assert read_new({"inputs.x.coverage": 0.1}).inputs["x"].frame.empty
    with pytest.raises(kmm.KmmError, match="1 of 10 patients"):
        read_new(long=strangers + "|3,2024-03-09,crp,1")
    assert values(read_new(long="id,time,code,value|3,2024-03-09,crp,1")) == [1]
    with pytest.raises(kmm.KmmError, match="letters or signs"):
        read_new(samples="id,patient,at|3,p3,2024-03-10", long=LABS.replace("|", "|V-0"))


def test_words_among_values_become_events(files, read):
    files(samples="id|1|2", long="id,code,value|1,Culture,Positive|1,crp,<0.5|2,urine,3-5|2,crp,-|2,x," + "long " * 50)
    cohort = read({"x": kmm.Events(file="long.csv")}, {"id": "id"})
    records = cohort.inputs["x"]
    assert records.frame["code"].tolist() == ["culture", "culture//positive", "crp", "urine", "urine//3-5", "crp", "x"]
    assert (records.lengths.tolist(), records.frame["value"].dropna().tolist()) == ([3, 4], [0.5])
    assert [count for what, count in cohort.counts.items() if what.startswith("x: values")] == [2, 1]


def test_times_and_graph_features_keep_their_types(trained):
    samples = "id,at,hour,unit,dose|1,20240131,1,01,1.5|2,5,2,b,2"
    read_new = trained(kmm.Table(columns=["hour"]), {"id": "id", "time": "at"}, {"features": ["unit"]}, samples=samples)
    assert read_new.recipe.data["types"] == {"id": "numbers", "at": "numbers", "unit": "text"}
    cohort = read_new(purpose="evaluate", samples="id,at,hour,unit|1,20240131,1,7")
    assert (cohort.samples["time"][0], cohort.attributes["unit"][0]) == (20240131, "7")
    with pytest.raises(kmm.KmmError, match=r"data\.time.*holds dates.*data\.types\.at=dates"):
        read_new(purpose="evaluate", samples="id,at,hour,unit|1,2024-01-31,1,7")


@pytest.mark.parametrize(("training", "expected"), [("1", [12, "007"]), ("a1", ["12", "007"])])
def test_an_ids_type_does_not_depend_on_the_batch(trained, training, expected):
    read_new = trained(kmm.Table(columns=["age"]), {"id": "id"}, samples=f"id,age|{training},70")
    assert read_new(samples="id,age|12,70|007,71").shown_ids.tolist() == expected
    assert read_new(samples="id,age|12,70").shown_ids.tolist() == expected[:1]


def test_a_new_files_own_cells_overrule_what_training_needed(trained):
    data = {"id": "id", "time": "at", "decimal": ",", "date_format": "%d/%m/%Y"}
    read_new = trained(kmm.Table(columns=["bnp"]), data, samples="id;at;bnp;k|1;01/02/2024;1.234;4,1")

    def first(row):
        cohort = read_new(purpose="evaluate", samples=f"id;at;bnp;k;born|{row}")
        return cohort.inputs["x"].frame["bnp"][0], cohort.samples["time"][0]

    assert first("1;03/04/2024;2.345;4;") == (2345, pd.Timestamp("2024-04-03"))
    assert first("1;03/04/2024;2.345;4.1;12/31/1950") == (2.345, pd.Timestamp("2024-03-04"))


def test_codes_for_missing_are_noticed_until_they_are_declared(files, read):
    scores = [-1, 2, 3, 5, 8, 13, 21, 4, 6, 7]
    files(
        samples="id,sofa|" + "|".join(f"{n},{score}" for n, score in enumerate(scores)),
        long="id,code,value|" + "|".join(f"{n},k,{999 if n == 4 else 4 + n / 10}" for n in range(10)),
    )
    inputs = {"x": kmm.Table(columns=["sofa"]), "e": kmm.Events(file="long.csv")}
    cohort = read(inputs, {"id": "id"})
    lines = [notice.finding.rpartition("data: ")[2] for notice in cohort.notices]
    assert (lines, cohort.warnings) == (['missing: {"sofa": [-1]}', 'missing: {"value": [999]}'], ())
    cohort = read(inputs, {"id": "id", "missing": {"SOFA": -1, "value": [999], "sofas": [9]}})
    assert [notice.finding.split("'")[1] for notice in cohort.notices] == ["sofas"]
    assert cohort.inputs["x"].lengths[0] == 0
    assert np.isnan(cohort.inputs["e"].frame["value"][4])
    assert list(cohort.counts.values()) == [1, 1]


@pytest.mark.parametrize(
    ("labels", "positive", "events"),
    [
        ({0: "Alive", 1: "Dead"}, None, [0, 1, 1]),
        ({0: "Alive", 1: "Dead"}, 0, [1, 0, 0]),
        ({0: "Alive", 1: "Dead"}, "dead", [0, 1, 1]),
        ({0: "Yes", 1: "No"}, None, [1, 0, 0]),
        ({0: "Yes", 1: "No"}, 1, [0, 1, 1]),
    ],
)
@pytest.mark.parametrize("excluded", [2, "hospice"])
def test_a_labelled_column_is_chosen_by_its_code_or_its_label(read, tmp_path, labels, positive, events, excluded):
    frame = pd.DataFrame({"age": [50, 60, 70, 80], "ward": [1, 1, 1, 2], "status": [0, 1, 1, 0]})
    value_labels = {"status": labels, "ward": {1: "Surgery", 2: "Hospice"}}
    pyreadstat.write_sav(frame, tmp_path / "samples.sav", variable_value_labels=value_labels)
    data = {"samples": "samples.sav", "exclude": {"ward": excluded}}
    cohort = read({"x": kmm.Table(columns=["age"])}, data, outcome=("status",))
    assert create({"binary": {"column": "status", "positive": positive}}).labels(cohort).event.tolist() == events


@pytest.mark.parametrize(("cell", "number"), [("07", 7), (" 07 ", 7), ("-07", -7), ("+07.5", 7.5)])
def test_a_leading_zero_is_counted_however_it_is_written(trained, cell, number):
    cohort = trained(kmm.Events(file="long.csv"))(long=LABS.replace("0.5", cell))
    assert values(cohort)[0] == number
    assert cohort.counts == {"x: value: numbers with a leading zero, read without it": 1}


WITH_UNITS = "id,code,value|0,rare,1 g|0,rare,2 g|" + "|".join(
    f"{n},crp,{n}.5 mg/L|{n},na,14{n} mmol/L|{n},ph,7.{n}" for n in range(10)
)


def test_each_code_has_its_own_unit_and_new_data_are_held_to_it(trained):
    read_new = trained(kmm.Events(file="long.csv"), long=WITH_UNITS)
    assert read_new.recipe.inputs["x"].notation["columns"]["value"]["units"] == {
        "crp": "mg/l",
        "na": "mmol/l",
        "ph": "",
    }
    assert values(read_new(long="id,code,value|0,na,141 MMOL/L|0,crp,3|1,new,2 kg")) == [141, 3, 2]
    for row in ("0,crp,3 mg/dL", "0,crp,3 mmol/L", "0,ph,7 kPa"):
        with pytest.raises(kmm.KmmError, match=r"row 2, column 'value'.*its code had in the training data"):
            read_new(long=f"id,code,value|{row}")


def test_two_units_for_one_code_are_refused(trained):
    with pytest.raises(kmm.KmmError, match=r"row 7, column 'value'.*other rows with its code"):
        trained(kmm.Events(file="long.csv"), long=WITH_UNITS.replace("1.5 mg/L", "1.5 mg/dL"))


def test_new_data_in_another_encoding_are_read_with_the_cure_that_is_named(trained, tmp_path):
    read_new = trained(kmm.Table(columns=["ward"]), {"edition": 2}, samples="id,ward|1,a")
    (tmp_path / "samples.csv").write_text("ward\nGériatrie\n", "cp1252")
    with pytest.raises(kmm.KmmError, match=r"--set data\.encoding=cp1252"):
        read_new()
    assert read_new(["data.encoding=cp1252"]).inputs["x"].frame["ward"].tolist() == ["gériatrie"]


def test_a_value_column_without_numbers_is_refused_unless_patients_are_few(tmp_path):
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"id": range(200), "y": rng.integers(0, 2, 200)})
    labs = pd.DataFrame({"id": range(200), "code": "crp", "value": rng.normal(20, 3, 200)})
    samples.to_csv(tmp_path / "samples.csv", index=False)
    labs.to_csv(tmp_path / "labs.csv", index=False)
    recipe = kmm.Recipe(
        data={"samples": "samples.csv", "id": "id"},
        outcome={"column": "y"},
        inputs={"labs": kmm.Events(file="labs.csv")},
        learners=["logistic"],
        evaluate={"holdout": 0.3, "baselines": False, "explain": False},
    )
    model = fitted(recipe, tmp_path)[0]
    labs.assign(value=None).to_csv(tmp_path / "labs.csv", index=False)
    with pytest.raises(kmm.KmmError, match="'labs': its value column holds no number"):
        model.predict(tmp_path)
    samples[:2].to_csv(tmp_path / "samples.csv", index=False)
    assert len(model.predict(tmp_path)) == 2
