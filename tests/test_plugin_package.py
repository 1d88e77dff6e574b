"""The guide's encoder, as a package that is really installed and as a loose file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.base import registry
from kmm.base.terminal import log
from kmm.cli.main import main

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "docs/examples/attention_pool"
RECIPE = """
data: {samples: patients.csv, id: patient_id}
outcome: {column: mace}
inputs:
  report: {kind: text, column: report, encode: [{attention_pool: {units: 4}}]}
fusion: concat
train: {epochs: 1, bags: 1}
evaluate: {holdout: 0.3, baselines: false, explain: false}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    kmm.simulate("smart", tmp_path, patients=100)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "propagate", log.propagate)  # the command changes it
    yield tmp_path
    registry._classes.pop("attention_pool", None)


def python(command, **environment):
    done = subprocess.run(
        [sys.executable, "-m", *command.split()], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def assert_scored_as_in_the_run():
    held_out = pd.read_csv("run/predictions.csv", index_col="id")["risk"]
    assert held_out.nunique() > 20
    assert np.allclose(pd.read_csv("risks.csv", index_col="id")["risk"][held_out.index], held_out, atol=1e-5)


def test_the_guide_shows_the_example_as_it_is():
    name = "attention_pool.py"
    assert f"# {name}\n{(EXAMPLE / name).read_text()}```" in (ROOT / "docs/plugins.md").read_text(encoding="utf-8")


def test_an_installed_plugin_trains_and_reloads_and_is_named_when_missing(folder):
    shutil.copytree(EXAMPLE, "source")
    python("pip install --no-deps --no-build-isolation --no-index --target site ./source")
    shutil.rmtree("source")
    installed = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    python("kmm run recipe.yaml --out run", PYTHONPATH=installed)
    python("kmm predict run/model.kmm --data patients.csv --out risks.csv", PYTHONPATH=installed)
    assert_scored_as_in_the_run()
    with pytest.raises(kmm.KmmError, match="Install the package kmm-attention-pool"):
        kmm.load("run/model.kmm")


def test_a_loose_file_trains_and_reloads_and_is_named_when_missing(folder, capsys):
    plugin = ["--plugin", str(EXAMPLE / "attention_pool.py")]
    predict = ["predict", "run", "--data", "patients.csv", "--out", "risks.csv"]
    main(["run", "recipe.yaml", "--out", "run", *plugin])
    del registry._classes["attention_pool"]
    with pytest.raises(SystemExit, match="2"):
        main(predict)
    assert "Pass --plugin attention_pool.py" in capsys.readouterr().err
    main([*predict, *plugin])
    assert_scored_as_in_the_run()
