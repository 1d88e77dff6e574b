"""Values that one patient alone has are planted in every kind of input, and looked for in all that kmm writes."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.cli.main import main
from kmm.cohorts.private_summaries import blurred, shared_quantiles
from kmm.recipe.creation import create

PATIENTS, VISITS = 41, 15
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?")
PATIENT_DATA = {"predictions.csv", "model.patient-data.kmm"}


class Planted:
    """Few patients with many samples each. Every one has numbers of eight digits, and words, that nobody else has."""

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        own = pd.DataFrame(rng.uniform(1000, 9000, (PATIENTS, 5)).round(4), columns=["cd4", "rare", "lab", "v", "w"])
        own["income"] = rng.integers(10**6, 9 * 10**6, PATIENTS)
        own["viral"] = (own["cd4"] / 2 + rng.uniform(0, 300, PATIENTS)).round(4)
        self.values = own.to_numpy().ravel()
        self.words = [f"zq{letter}{other}xv" for letter in "abcdefg" for other in "hijklm"][:PATIENTS]
        who = np.repeat(np.arange(PATIENTS), VISITS)
        rows, words = own.take(who).reset_index(drop=True), np.array(self.words)[who]
        self.samples = rows[["cd4", "income"]].assign(
            visit=np.arange(len(who)),
            patient=who,
            day=10,
            viral=rows["viral"].mask(rng.random(len(who)) < 0.2),
            rare=rows["rare"].where(who < 7),
            mostly_zero=rows["w"].where(who < 9, 0),
            village=np.where(who % 3, "town", words),
            note=[f"seen today by doctor {word} and stable {word}" for word in words],
            y=(rng.random(len(who)) < 0.1 + 0.8 * (rows["cd4"] > 5000)).astype(int),
            side=np.where(who % 4 == 3, "test", "train"),
        )
        keys = self.samples[["visit"]].assign(day=9)
        # One patient has nearly all the values of the code `drip`.
        drip = keys.assign(code="drip", value=rows["lab"])
        events = [keys.assign(code="lab", value=rows["lab"]), keys.assign(code=words, value=rows["lab"])]
        events += [drip.iloc[: 9 * VISITS : VISITS], *[drip[:VISITS]] * 80]
        pd.concat(events).to_csv(folder / "events.csv", index=False)
        vectors = keys.assign(v0=rows["v"], v1=rows["w"].where(who == 0, 0), v2=rng.normal(size=len(who)))
        vectors.to_csv(folder / "vectors.csv", index=False)
        self.samples.to_csv(folder / "samples.csv", index=False)
        self.folder = folder
        table = ["cd4", "income", "viral", "rare", "mostly_zero", "village"]
        recipe = {
            "data": {"samples": "samples.csv", "id": "visit", "patient": "patient", "time": "day"},
            "outcome": {"column": "y"},
            "inputs": {
                "clinical": {"kind": "table", "columns": table, "prepare": ["mice", "scale"]},
                "note": {"kind": "text", "column": "note"},
                "labs": {"kind": "events", "file": "events.csv", "time": "day", "code": "code", "value": "value"},
                "scan": {"kind": "vectors", "file": "vectors.csv", "time": "day"},
            },
            "train": {"epochs": 1, "bags": 1, "blend": True},
            "evaluate": {"split": "side", "subgroups": ["cd4", "income", "rare", "village"]},
        }
        self.recipe = recipe

    def write(self, name, **changes):
        (self.folder / name).write_text(json.dumps(self.recipe | changes), encoding="utf-8")
        return str(self.folder / name)

    def among(self, numbers):
        """Return the planted values that are among these, in single or double precision."""
        numbers = np.abs(np.asarray(numbers, float))
        with np.errstate(over="ignore"):
            return self.values[np.isin(self.values.astype(np.float32), numbers.astype(np.float32))].tolist()

    def in_text(self, text):
        spelled = NUMBER.findall(text)
        numbers = [part for cell in spelled for part in {cell.replace(",", ""), *cell.split(",")} if part]
        return self.among(numbers) + [word for word in self.words if word in text.lower()]

    def in_bytes(self, name, content):
        if zipfile.is_zipfile(io.BytesIO(content)):
            archive = zipfile.ZipFile(io.BytesIO(content))
            return [leak for member in archive.namelist() for leak in self.in_bytes(member, archive.read(member))]
        if name.endswith(".npy"):
            array = np.load(io.BytesIO(content))
            return self.among(array) if array.dtype.kind in "fiu" else self.in_text(" ".join(map(str, array.flat)))
        return self.in_text(content.decode("utf-8"))

    def in_folder(self, folder):
        files = [path for path in folder.rglob("*") if path.is_file() and path.name not in PATIENT_DATA]
        assert len(files) > 5
        return {path.name: leaks for path in files if (leaks := self.in_bytes(path.name, path.read_bytes()))}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return Planted(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def run(planted):
    return kmm.run(planted.write("recipe.yaml"), out=planted.folder / "run").folder


@pytest.fixture
def printed(capsys):
    """Run a command that ends with this status, and return all that it printed and logged."""

    def command(*arguments, status=0):
        ended = 0
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            ended = stop.code
        text = "".join(capsys.readouterr())
        assert ended == status, text
        return text

    return command


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_search_finds_a_value_in_an_array_and_in_a_threshold(planted, dtype):
    value, content = planted.values[0], io.BytesIO()
    np.savez(content, np.array([0, value], dtype))
    assert planted.in_bytes("model.kmm", content.getvalue()) == [value]
    assert planted.in_text(f"threshold=0.5 {np.nextafter(value, np.inf):.17g} 2") == [value]
    assert planted.in_text(f"{planted.values[5]:,.0f} (1 to 2)") == [planted.values[5]]


def test_a_run_holds_no_patients_own_value(planted, run):
    assert "threshold=" in zipfile.ZipFile(run / "model.kmm").read("state.json").decode()
    assert planted.in_folder(run) == {}


def test_an_exported_model_holds_none(planted, run, printed):
    out = planted.folder / "exported.kmm"
    printed("export", run, "--out", out)
    assert planted.in_bytes(out.name, out.read_bytes()) == []
    graphs = kmm.load(out).blend.network.learner.state["bags"]
    for graph in map(bytes, graphs):
        # Its weights may start at any byte.
        numbers = [np.frombuffer(graph, np.float32, (len(graph) - start) // 4, start) for start in range(4)]
        assert not planted.among(np.nan_to_num(np.concatenate(numbers)))
        assert not [word for word in (*planted.words, str(planted.folder)) if word.encode() in graph]


def test_an_outside_evaluation_holds_none(planted, run, printed):
    out = planted.folder / "outside"
    assert not planted.in_text(printed("evaluate", run / "model.kmm", "--data", planted.folder, "--out", out))
    assert planted.in_folder(out) == {}


def test_a_printed_regression_and_its_update_hold_none(planted, printed):
    clinical = planted.recipe["inputs"]["clinical"] | {"prepare": None}
    recipe = planted.write("regression.yaml", inputs={"clinical": clinical}, learners=["logistic"], train={"bags": 1})
    fitted, updated = planted.folder / "regression", planted.folder / "updated"
    assert not planted.in_text(printed("run", recipe, "--out", fitted, "--set", "evaluate.baselines=false"))
    assert not planted.in_text(printed("update", fitted, "--data", planted.folder, "--out", updated))
    assert (updated / "tables/splines.csv").exists()
    assert planted.in_folder(fitted) == planted.in_folder(updated) == {}


def test_a_study_with_a_graph_holds_none(planted, printed):
    inputs = {"labs": planted.recipe["inputs"]["labs"] | {"encode": ["graphsage", "pool"]}}
    recipe = planted.write(
        "study.yaml",
        inputs=inputs,
        graph={"features": ["cd4", "village"]},
        evaluate={"split": "side", "baselines": False, "explain": False},
        variants={"first": {}, "second": {"train": {"seed": 1}}},
    )
    assert not planted.in_text(printed("run", recipe, "--out", planted.folder / "study"))
    assert planted.in_folder(planted.folder / "study") == {}


def test_an_explanation_holds_nothing_of_other_patients(planted, run):
    text = kmm.explain(run / "model.kmm", planted.folder, id=0).to_csv()
    assert set(planted.in_text(text)) <= {planted.words[0]}


def test_init_and_validate_print_none(planted, printed):
    assert not planted.in_text(printed("validate", planted.write("recipe.yaml")))
    assert not planted.in_text(printed("init", planted.folder / "samples.csv", "--outcome", "y"))


@pytest.mark.parametrize("fault", ["no header", "no outcome", "words for an outcome", "words for a split", "ragged"])
def test_errors_quote_none(planted, printed, fault):
    samples, file = planted.samples, planted.folder / "faulty.csv"
    changed = {
        "no outcome": samples.drop(columns="y"),
        "words for an outcome": samples.assign(
            y=samples["y"].astype(str).mask(samples["patient"] == 3, samples["village"])
        ),
        "words for a split": samples.assign(side=samples["village"]),
    }.get(fault, samples)
    text = changed.to_csv(index=False, header=fault != "no header")
    file.write_text(text + (text.splitlines()[1] + ",1,2\n") * (fault == "ragged"), encoding="utf-8")
    assert not planted.in_text(printed("validate", planted.write("recipe.yaml"), "--data", file, status=2))
    if fault in ("no header", "no outcome", "ragged"):
        assert not planted.in_text(printed("init", file, "--outcome", "y", status=2))


def test_the_moments_of_a_feature_that_one_patient_has_do_not_give_its_value():
    states = []
    for value in (70.0, 71.0):
        matrix = np.stack([np.arange(60.0), np.where(np.arange(60) < 10, value, 0)], axis=1)
        stack = create("stack")
        records = kmm.Records.of("vectors", pd.DataFrame({"row": range(60), "item": 0}), np.arange(60), 60, matrix)
        stack.fit(records, np.arange(60) // 10)
        states.append([stack.state["mean"].tolist(), stack.state["scale"].tolist()])
    assert states[0] == states[1]
    assert states[0][0] == [29.5, 0]


@pytest.mark.parametrize("seed", range(20))
def test_summaries_are_never_a_value_that_few_patients_have(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(5, 60)
    own = np.where(rng.random(count) < 0.3 * (seed % 3), 0, rng.lognormal(size=count))
    patients = np.repeat(np.arange(count), rng.integers(1, 30, count))
    private = [value for value in own if (own == value).sum() < 5]
    for summary in (shared_quantiles(own[patients], patients, [0, 0.25, 0.5, 1]), blurred(own[patients], patients)):
        assert np.isfinite(summary).all()
        assert not np.isin(summary, private).any()


def test_a_quantile_that_five_patients_share_stays_and_another_is_their_mean():
    values = np.array([1.0, 2, 3, 4, 10, 20, 30, 30, 30, 30, 30])
    assert shared_quantiles(values, np.arange(11), [0.2, 0.9]).tolist() == [4, 30]
