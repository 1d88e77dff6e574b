import pandas as pd
import pytest

import kmm
from invented_cohorts import command, finish, start, visits
from kmm.cli.main import main


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Run a command in this process, and return its status and its two outputs."""
    monkeypatch.chdir(tmp_path)

    def shell(line):
        try:
            main(line.split())
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return shell


def test_from_an_export_to_a_scored_patient(shell, tmp_path):
    visits().drop(columns="risk").to_csv("export.csv", index=False, sep=";", decimal=",")
    (tmp_path / "mine.yaml").write_text(shell("init export.csv --outcome event --patient patient")[1])
    assert "valid" in shell("validate mine.yaml")[1]
    status, out, _ = shell("run mine.yaml --out result")
    assert status == 0
    assert "report.html" in out
    assert kmm.Run("result").metrics["auroc"]["value"] > 0.8

    (tmp_path / "export.csv").unlink()
    visits(200, seed=1).to_csv("new.csv", index=False)
    assert shell("predict result/model.kmm --data new.csv --out risks.csv")[0] == 0
    assert list(pd.read_csv("risks.csv")) == ["id", "risk", "flags"]
    assert "marker" in shell("explain result --data new.csv --id v00003")[1]
    assert "AUROC" in shell("evaluate result --data new.csv --out outside")[1]
    assert shell("predict result --data new.csv --out risks.csv")[0] == 0
    for line in (
        "predict result --data new.csv --out new.csv",
        "predict result --data new.csv --out result/model.kmm",
        "predict result --data new.csv --out risks.csv --set train.epochs=1",
        "evaluate result --data new.csv --out result --overwrite",
    ):
        assert shell(line)[0] == 2


def test_the_mimic_demo(shell, real_data):
    demo = real_data / "mimic-iv-demo"
    assert "260 samples of 95 patients, 53 positive" in shell(f"cohort must/ehr --data {demo} --out cohort")[1]
    samples = pd.read_csv("cohort/samples.csv")
    assert (list(samples), len(samples), samples["label"].sum()) == (["id", "patient", "label"], 260, 53)
    assert shell(f"run must/ehr --data {demo} --out ehr --set train.epochs=2")[0] == 0
    status, _, err = shell(f"run must --data {demo}")
    assert status == 2
    assert all(word in err for word in ("discharge.csv", "mimic-cxr", "physionet.org"))


def test_list_show_and_cache(shell):
    listing = shell("list")[1]
    assert all(name in listing for name in ("must/table1", "mimic_iv", "bilstm", "co_attention"))
    assert "failed to load" not in listing
    assert "recurrent_dropout: 0.0" in shell("show bilstm")[1]
    assert "epochs: 20" in shell("show smart")[1]
    assert "patient data" in shell("cache")[1]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run mist", "Did you mean 'must'"),
        ("run smart --set train.epoch=2", "Did you mean 'epochs'"),
        ("run smart --set train.epochs", "KEY=VALUE"),
        ("run smart --set inputs.report.encode.bilstm.unit=2", "Did you mean 'units'"),
        ("run smart --data nowhere", "nowhere"),
        ("run smart", "patients.csv"),
        ("run smart --hosts 2", "--coordinator"),
        ("run smart --plugin absent.py", "absent.py"),
        ("predict absent.kmm --data . --out a.csv", "absent.kmm"),
        ("simulate mimik --out a", "Did you mean"),
        ("simulate smart --out a --patients 0", "from 1 to"),
        ("show bilsmt", "Did you mean 'bilstm'"),
    ],
)
def test_a_mistake_ends_with_status_2_and_its_cure(shell, line, expected):
    status, out, err = shell(line)
    assert (status, out) == (2, "")
    assert expected in err


@pytest.mark.parametrize("line", ["--help", "run smart --set train.epoch=2", "run smart --set fusion=concatt"])
def test_help_and_typing_mistakes_load_nothing_heavy(line):
    code = "import sys\nfrom kmm.cli.main import main\ntry: main(sys.argv[1:])\nexcept SystemExit: print(*sys.modules)"
    loaded = finish(start("-c", code, *line.split()))[0].split()
    assert "kmm.cli.main" in loaded
    assert not {"keras", "pandas", "numpy"} & set(loaded)


def test_only_a_command_hides_an_unused_tensorflow_and_quietens_it():
    pytest.importorskip("jax")
    state = """
hidden = [name for name in ("tensorflow", "jax", "sklearn", "matplotlib") if sys.modules.get(name, "") is None]
print(hidden, os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3", gc.isenabled(), gc.get_freeze_count() - frozen)
"""
    before = "import gc, os, sys\nos.environ.pop('TF_CPP_MIN_LOG_LEVEL', None)\nfrozen = gc.get_freeze_count()\n"
    as_command = f"{before}import kmm.cli.main\nkmm.cli.main.main(['show', 'bilstm']){state}"
    as_library = f"{before}os.dup2 = gc.disable = None\nimport kmm\nkmm.Encoder{state}"
    processes = [start("-c", code, KERAS_BACKEND="jax") for code in (as_command, as_library)]
    printed = [finish(process)[0].splitlines()[-1] for process in processes]
    assert printed == ["['tensorflow'] True True 0", "[] False True 0"]


def test_spektral_on_another_backend_names_the_portable_encoder():
    pytest.importorskip("jax")
    pytest.importorskip("spektral")
    with pytest.raises(AssertionError, match="Use graphsage"):
        command("run", "must/spektral", "--backend", "jax")
