from importlib.metadata import entry_points
from importlib.util import find_spec

import pandas as pd
import pytest

import invented_omop
import kmm
from invented_cohorts import finish, start, visits
from kmm.base.registry import lookup
from kmm.toolkit.layers import keras
from kmm.toolkit.settings import create
from kmm.toolkit.sources import Request

SMALL_BERT = {"weights": "google/bert_uncased_L-2_H-128_A-2", "length": 16}
PRETRAINED = {"bert": SMALL_BERT, "language_model": SMALL_BERT | {"pooling": "mean"}, "densenet": {"size": 32}}
PRETRAINED["vision_model"] = {"weights": "timm/resnet18.a1_in1k", "size": 32}
PIECES = ("word_pieces", "text_pieces")
SMALL = {"width": 16}
CHECKS = {"encoder": kmm.testing.check_encoder, "fusion": kmm.testing.check_fusion}
BUILT_IN = [entry.name for entry in entry_points(group="kmm.plugins") if entry.dist.name == "kmm"]
BUILT_IN = [name for name in BUILT_IN if not lookup(name).exported]
LAYERS = [name for name in BUILT_IN if name not in PRETRAINED and lookup(name).role in CHECKS]


@pytest.mark.portable
@pytest.mark.parametrize("name", LAYERS)
def test_built_in_layer_conforms(name):
    cls = lookup(name)
    if "spektral" in name and not find_spec("spektral"):
        pytest.skip("Spektral is not installed")
    if keras.backend.backend() not in (getattr(cls, "backends", None) or [keras.backend.backend()]):
        pytest.skip(f"{name} does not run on this backend")
    CHECKS[cls.role](cls, **{key: value for key, value in SMALL.items() if key in cls.parameters()})


@pytest.mark.download
@pytest.mark.parametrize("name", ["language_model", "vision_model"])  # bert and densenet have their `call`
def test_fine_tuned_encoder_conforms(name):
    kmm.testing.check_encoder(lookup(name), trainable=True, **PRETRAINED[name])


def built_in(*roles):
    return [name for name in BUILT_IN if name not in PRETRAINED and lookup(name).role in roles]


OUTCOMES = {
    "binary": {"column": "event"},
    "survival": {"column": "status", "time": "time", "horizon": 5},
    "multiclass": {"column": "grade"},
    "ordinal": {"column": "grade", "order": ["mild", "moderate", "severe"]},
    "multilabel": {"columns": ["event", "status"]},
    "regression": {"column": "amount"},
}
COMPETING = {"column": "cause", "time": "time", "horizon": [5, 2, 8], "competing": [2]}
LEARNER_SETTINGS = {"clinical_score": {"column": "score"}}
# Other learners are checked on a yes-or-no outcome and on time to event.
KINDS = {
    "logistic": ["binary", "multiclass", "ordinal", "multilabel"],
    "cox": ["survival", "competing"],
    "linear": ["regression"],
    "lightgbm": [*OUTCOMES, "competing"],
    "clinical_score": ["binary", "survival", "competing", "ordinal", "regression"],
}


@pytest.mark.portable
@pytest.mark.parametrize(
    ("name", "settings"), [*((name, OUTCOMES[name]) for name in built_in("outcome")), ("survival", COMPETING)]
)
def test_built_in_outcome_conforms(name, settings):
    kmm.testing.check_outcome(lookup(name), **settings)


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, kind) for name in built_in("learner", "baseline") for kind in KINDS.get(name, ["binary", "survival"])],
)
def test_built_in_learner_conforms(name, kind):
    outcome = {"kind": "survival", **COMPETING} if kind == "competing" else {"kind": kind, **OUTCOMES[kind]}
    kmm.testing.check_learner(lookup(name), outcome, **LEARNER_SETTINGS.get(name, {}))


@pytest.mark.parametrize("name", [name for name in built_in("preparer") if name not in PIECES])
def test_built_in_preparer_conforms(name):
    kmm.testing.check_preparer(lookup(name))


def test_several_imputations_conform():
    kmm.testing.check_preparer(lookup("mice"), imputations=2)


@pytest.mark.download
@pytest.mark.parametrize("name", PIECES)
def test_pieces_conform(name):
    kmm.testing.check_preparer(lookup(name), **SMALL_BERT)


TASKS = {"first_event": {"codes": ["stroke", "death"], "days": 90, "landmarks": [0, 30]}}


@pytest.mark.parametrize("name", built_in("task"))
def test_built_in_task_conforms(name):
    kmm.testing.check_task(lookup(name), **TASKS.get(name, {}))


def tables_example(folder):
    samples = visits(40).assign(day=10)
    samples.to_csv(folder / "visits.csv", index=False)
    labs = pd.DataFrame({"visit": samples["visit"].repeat(3), "time": [4, 9, 12] * 40, "code": "urea", "value": 6.5})
    labs.to_csv(folder / "labs.csv", index=False)
    inputs = {**TABLE_AND_NOTE, "labs": {"kind": "events", "file": "labs.csv"}}
    return {"inputs": inputs, "outcome": "event", "samples": "visits.csv", "id": "visit", "time": "day"}


def meds_example(folder):
    days = pd.date_range("2020-01-01", periods=4)
    events = {"subject_id": [1, 1, 2, 2], "time": days, "code": "urea", "numeric_value": [4.0, 5.5, 6.0, 9.0]}
    labels = {"subject_id": [1, 2], "prediction_time": days[[1, 2]], "boolean_value": [True, False]}
    for name, columns in {"data/0.parquet": events, "labels/death/0.parquet": labels}.items():
        (folder / name).parent.mkdir(parents=True)
        pd.DataFrame(columns).to_parquet(folder / name)
    return {"inputs": {"record": {"kind": "events"}}, "outcome": "label"}


def omop_example(folder):
    invented_omop.write(folder, persons=6)
    inputs = {kind: {"kind": kind} for kind in ("events", "text")}
    return {"inputs": inputs | {"table": {"kind": "table", "columns": ["age", "gender"]}}, "outcome": "readmitted"}


def mimic_example(folder):
    kmm.simulate("mimic", folder, patients=20)
    inputs = {kind: {"kind": kind} for kind in ("events", "text", "image")}
    return {"inputs": inputs | {"table": {"kind": "table", "columns": ["age", "gender"]}}, "outcome": "readmitted"}


TABLE_AND_NOTE = {
    "clinical": {"kind": "table", "columns": ["marker", "noise", "ward"]},
    "note": {"kind": "text", "column": "note"},
}
SOURCE_EXAMPLES = {"tables": tables_example, "meds": meds_example, "omop": omop_example, "mimic_iv": mimic_example}


@pytest.mark.parametrize("name", built_in("source"))
def test_built_in_source_conforms(name, tmp_path):
    kmm.testing.check_source(lookup(name), tmp_path, **SOURCE_EXAMPLES[name](tmp_path))


def test_tables_conform_on_a_frame():
    kmm.testing.check_source(lookup("tables"), visits(40), TABLE_AND_NOTE, "event", id="visit", patient="patient")


def test_only_a_plugin_that_needs_keras_imports_it():
    script = """
import sys, kmm, kmm_baselines, kmm_tables, kmm_tabular, pandas
kmm.testing.check_learner(kmm_baselines.Logistic)
kmm.testing.check_preparer(kmm_tabular.Scale)
stays = pandas.DataFrame({"age": [71, 58], "died": [1, 0]})
kmm.testing.check_source(kmm_tables.Tables, stays, {"age": {"kind": "table", "columns": ["age"]}}, "died")
print("keras" in sys.modules)
"""
    assert finish(start("-c", script))[0].strip() == "False"


@pytest.mark.parametrize("source", ["mimic_iv", "omop", "meds"])
def test_a_source_names_every_setting_that_it_would_ignore(tmp_path, source):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "0.parquet").touch()
    inputs = {"e": kmm.Events(columns=["pulse"]), "t": kmm.Table(columns=["age"], history=2)}
    with pytest.raises(kmm.KmmError) as raised:
        create(source).read(Request(tmp_path, inputs))
    assert raised.value.problems == tuple(
        f"inputs.{place} does not apply to the source {source}. Remove it." for place in ("e.columns", "t.history")
    )
