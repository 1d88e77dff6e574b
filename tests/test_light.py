"""A colleague's first hour: the manual's light install in a new environment, and exported models from raw files.

It takes minutes, so it runs only with `pytest -m install`.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import pandas as pd
import pytest

import kmm

pytestmark = [pytest.mark.install, pytest.mark.download]

ROOT = Path(__file__).parents[1]
QUICK = {"train.epochs": 3, "evaluate": {"holdout": 0.3, "explain": False}}
SMALL = {
    "inputs.films.encode.densenet.size": 64,
    "inputs.notes.encode.bert.weights": "google/bert_uncased_L-2_H-128_A-2",
}
DEFAULT = {
    "data": {"samples": "patients.csv", "id": "patient_id"},
    "outcome": {"column": "mace"},
    "inputs": {"clinical": kmm.Table(columns=["age", "sex", "sbp"]), "report": kmm.Text(column="report")},
}
DATA = {"default": "smart", "smart": "smart", "must": "mimic"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each model's run, and its export as NAME.kmm."""
    folder = tmp_path_factory.mktemp("handed")
    kmm.simulate("smart", folder / "smart", 200)
    kmm.simulate("mimic", folder / "mimic", 45)
    recipes = kmm.Recipe(**DEFAULT), kmm.Recipe.load("smart"), kmm.Recipe.load("must").override(SMALL)
    for (name, data), recipe in zip(DATA.items(), recipes, strict=True):
        kmm.run(recipe.override(QUICK), folder / data, folder / "runs" / name).model.export(folder / f"{name}.kmm")
    return folder


@pytest.fixture(scope="module")
def colleague(folder):
    """Start a program of the new environment, which has none of this machine's downloads."""
    [command] = re.findall(r"^pip install .*light.*$", (ROOT / "docs/models.md").read_text("utf-8"), re.MULTILINE)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([programs / "pip", *shlex.split(command)[1:]], cwd=ROOT, check=True)
    own = {"HF_HOME": str(folder / "hub"), "HF_HUB_OFFLINE": "1", "KMM_CACHE": str(folder / "cache"), "PYTHONPATH": ""}

    def start(program, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([programs / program, *arguments], cwd=folder, env=os.environ | own, **pipes)

    return start


def printed(process, status=0):
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, err
    return out + err


def test_it_is_complete_and_has_no_keras_or_backend(colleague):
    printed(colleague("pip", "check"))
    listing = "from importlib.metadata import distributions; print(*(found.name for found in distributions()))"
    installed = printed(colleague("python", "-c", listing)).lower().split()
    assert "onnxruntime" in installed
    assert not [name for name in installed if name.startswith(("keras", "tensorflow", "jax", "torch"))]


@pytest.mark.parametrize("name", DATA)
def test_it_predicts_and_explains_as_the_original_does(folder, colleague, name):
    original = kmm.load(folder / "runs" / name)
    wanted, given = original.predict(folder / DATA[name]), [f"{name}.kmm", "--data", DATA[name]]
    printed(colleague("kmm", "predict", *given, "--out", f"{name}.csv"))
    risks = pd.read_csv(folder / f"{name}.csv")["risk"]
    assert wanted["risk"].std() > 1e-3
    assert risks.to_numpy() == pytest.approx(wanted["risk"], abs=1e-5)

    printed(colleague("kmm", "explain", *given, f"--id={wanted['id'][0]}", "--out", f"{name}-effects.csv"))
    effects = kmm.explain(original, folder / DATA[name], wanted["id"][0])["without"]
    assert pd.read_csv(folder / f"{name}-effects.csv")["without"].to_numpy() == pytest.approx(effects, abs=1e-5)


def test_it_serves_and_loads(folder, colleague):
    patient = {
        "age": 70,
        "sex": pd.read_csv(folder / "smart/patients.csv")["sex"].tolist()[0],
        "sbp": 150,
        "report": "normaal",
    }
    [wanted] = kmm.load(folder / "runs/default").predict(pd.DataFrame([patient]))["risk"]
    server = colleague("kmm", "serve", "default.kmm", "--port", "0")
    try:
        address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
        body, headers = json.dumps({"samples": [patient]}).encode(), {"Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        answer = json.load(direct.open(urllib.request.Request(f"{address}/predict", body, headers), timeout=60))
    finally:
        server.kill()
        server.communicate()
    assert answer["predictions"][0]["risk"] == pytest.approx(wanted, abs=1e-5)
    code = f"import kmm, pandas; print(kmm.load('default.kmm').predict(pandas.DataFrame([{patient}]))['risk'][0])"
    assert float(colleague("python", "-c", code).communicate()[0]) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("command", ["evaluate", "update"])
def test_it_judges_and_updates_at_a_new_site(folder, colleague, command):
    printed(colleague("kmm", command, "default.kmm", "--data", "smart", "--out", command))
    assert (folder / command / "report.html").exists()


@pytest.mark.parametrize("command", [("predict", "runs/default", "--out", "none.csv"), ("run", "smart")])
def test_what_needs_keras_says_so(colleague, command):
    message = printed(colleague("kmm", *command, "--data", "smart"), status=2)
    assert "This installation has no Keras" in message
    assert "Traceback" not in message
