import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kmm
from invented_cohorts import small_recipe, visits
from kmm.base.snapshots import Snapshots
from kmm.cli.main import main
from kmm.runs.experiment import Experiment
from kmm.runs.workspace import Workspace

FULL = {"evaluate": {"folds": 3, "baselines": True, "explain": True, "subgroups": ["ward"]}}


@pytest.fixture(scope="module")
def data():
    return visits(600).sample(frac=1, random_state=0).replace({"visit": {"v00000": "=1+1", "v00001": "007"}})


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    data.to_csv(folder / "visits.csv", index=False)
    return kmm.run(small_recipe(**FULL), folder / "visits.csv", folder / "out")


def test_the_folder_holds_what_is_promised(run, data):
    assert {path.name for path in run.folder.iterdir()} == {
        "recipe.yaml", "metrics.json", "predictions.csv", "model.kmm", "report.html", "run.json", "figures", "tables",
        "model-card.html",
    }  # fmt: skip
    table = run.predictions
    assert list(table) == ["id", "patient", "fold", "label", "risk"]
    assert (
        table[["id", "patient", "label"]].to_numpy().tolist() == data[["visit", "patient", "event"]].to_numpy().tolist()
    )
    assert table.groupby("patient")["fold"].nunique().max() == 1
    assert run.metrics["auroc"]["value"] == pytest.approx(roc_auc_score(table["label"], table["risk"]))
    assert (
        run.metrics["auroc"]["low"] < roc_auc_score(data["event"], data["risk"]) < run.metrics["auroc"]["high"] + 0.02
    )
    assert run.provenance["resumed_from"] is None
    assert {"versions", "backend", "devices", "seed", "input_hashes", "seconds"} < set(run.provenance)
    assert "AUROC" in run._repr_html_()


def test_the_resolved_recipe_repeats_the_run(run, tmp_path):
    again = kmm.run(run.folder / "recipe.yaml", out=tmp_path)
    for name in ("recipe.yaml", "predictions.csv", "metrics.json", "model.kmm"):
        assert (again.folder / name).read_bytes() == (run.folder / name).read_bytes()


def test_worth_finds_the_planted_signal(run):
    worth = pd.read_csv(run.folder / "tables" / "worth.csv").fillna({"variable": ""}).set_index(["input", "variable"])
    assert (worth.loc[[("clinical", "marker"), ("note", "")], "low"] > 0.02).all()
    assert (worth.loc[[("clinical", "noise"), ("clinical", "ward")], "drop"] < 0.02).all()


def test_one_patients_explanation_finds_it_too(run):
    new = visits(3).assign(marker=[2.0, 0, 0], note="chest effusion today")
    table = kmm.explain(run.model, new, "v00000").set_index(["level", "part"])
    assert table["risk"].iloc[0] == pytest.approx(run.model.predict(new)["risk"][0], abs=1e-5)
    assert table.loc["variable", "effect"].abs().idxmax() == "marker"
    assert table.loc[("input", "note"), "without"] == pytest.approx(
        run.model.predict(new.assign(note=None))["risk"][0], abs=1e-5
    )
    with pytest.raises(kmm.KmmError, match="no sample with the id"):
        kmm.explain(run.model, new, "nobody")


def test_an_outside_cohort_gets_the_report_and_its_shift(run, tmp_path):
    outside = visits(400, seed=3)
    outside["noise"] += 1
    result = kmm.evaluate(run.folder / "model.kmm", outside, tmp_path)
    assert result.predictions["risk"].to_numpy() == pytest.approx(run.model.predict(outside)["risk"], abs=1e-5)
    shift = pd.read_csv(tmp_path / "tables" / "shift.csv").set_index("variable")["difference"]
    assert shift["noise"] == pytest.approx(1, abs=0.2)
    assert shift.drop("noise").abs().max() < 0.25


def test_a_finished_run_is_opened_and_never_overwritten_by_another(run, data):
    written = (run.folder / "run.json").stat().st_mtime_ns
    assert kmm.run(run.recipe, out=run.folder).metrics == run.metrics
    with pytest.raises(kmm.KmmError, match=r"another recipe.*--overwrite"):
        kmm.run(run.recipe.override({"train.seed": 1}), out=run.folder)
    with pytest.raises(kmm.KmmError, match="another data set"):
        kmm.run(run.recipe, data[:500], run.folder)
    assert (run.folder / "run.json").stat().st_mtime_ns == written


def test_a_users_own_files_are_not_replaced_and_a_folder_has_one_run_at_a_time(tmp_path):
    (tmp_path / "recipe.yaml").write_text("mine")
    workspace = Workspace(tmp_path, {"recipe": "a"})
    with pytest.raises(kmm.KmmError, match=r"already holds recipe\.yaml"):
        workspace.holds_this_run(overwrite=True)
    with workspace.claimed(), pytest.raises(kmm.KmmError, match="Another run"), workspace.claimed():
        pass
    assert (tmp_path / "recipe.yaml").read_text() == "mine"


@pytest.mark.portable
def test_a_full_disk_is_named_and_the_run_goes_on_afterwards(tmp_path, monkeypatch):
    recipe, data = small_recipe(train__bags=2, train__average=1), visits()
    expected = kmm.run(recipe, data, tmp_path / "whole")
    write = np.lib.format.write_array

    def fill_up(self, state, original=Snapshots.write):
        def refuse(*_, **__):
            raise OSError(28, "full")

        if (self.place[-1], state.get("epoch")) == ("bag 1", 4):
            monkeypatch.setattr(np.lib.format, "write_array", refuse)
        original(self, state)

    monkeypatch.setattr("kmm.network.loop._UNSAVED_SECONDS", 0)
    monkeypatch.setattr(Snapshots, "write", fill_up)
    with pytest.raises(kmm.KmmError, match="No space left on device"):
        kmm.run(recipe, data, tmp_path / "cut")
    monkeypatch.undo()
    assert np.lib.format.write_array is write
    resumed = kmm.run(recipe, data, tmp_path / "cut")
    assert resumed.provenance["resumed_from"] == "fold 0, bag 1, epoch 3"
    assert resumed.predictions.equals(expected.predictions)


def test_survival_gives_the_risk_by_the_horizon(tmp_path):
    from lifelines.utils import concordance_index

    data, rng = visits(1500), np.random.default_rng(0)
    hazard = np.exp(data["marker"]) / 1000
    lifetime, censoring = rng.exponential(1 / hazard), rng.uniform(0, 1500, 1500)
    data = data.assign(
        days=np.minimum(lifetime, censoring), event=(lifetime < censoring) * 1, risk=1 - np.exp(-hazard * 500)
    )
    outcome = {"kind": "survival", "time": "days", "horizon": 500}
    run = kmm.run(
        small_recipe(outcome=outcome, train__learning_rate=0.01, train__bags=3, evaluate__baselines=True),
        data,
        tmp_path,
    )
    held = run.predictions
    assert run.metrics["c_index"]["value"] == pytest.approx(
        concordance_index(held["time"].clip(upper=500), -held["risk"], held["label"] & (held["time"] <= 500))
    )
    assert run.metrics["c_index_all_follow_up"]["value"] == pytest.approx(
        concordance_index(held["time"], -held["risk"], held["label"])
    )
    assert np.abs(held["risk"].to_numpy() - data["risk"][data["side"] == "test"]).mean() < 0.06
    assert "Cox regression" in run.report.read_text()


def test_a_study_compares_its_variants_on_the_same_folds(tmp_path):
    variants = {"no-note": {"inputs": {"note": None}}, "both": {}}
    recipe = small_recipe(variants=variants, lead="both", evaluate={"holdout": 0.4})
    study = kmm.run(recipe, visits(1200), tmp_path)
    ablated, lead = study.runs["no-note"], study.runs["both"]
    assert ablated.predictions[["id", "fold"]].equals(lead.predictions[["id", "fold"]])
    row = study.comparison.set_index("variant").loc["no-note"]
    assert row["difference"] == pytest.approx(
        ablated.metrics["auroc"]["value"] - lead.metrics["auroc"]["value"], abs=1e-4
    )
    assert row["difference_high"] < 0
    assert "no-note" in repr(study)

    shutil.rmtree(tmp_path / "no-note")
    kept = (lead.folder / "run.json").stat().st_mtime_ns
    assert kmm.run(recipe, visits(1200), tmp_path).comparison.equals(study.comparison)
    assert (lead.folder / "run.json").stat().st_mtime_ns == kept
    assert json.loads((tmp_path / "run.json").read_text())["resumed_from"] == "variant both"
    with pytest.raises(kmm.KmmError, match=r"variants\.other.*cannot be compared"):
        kmm.run(recipe.override({"variants.other": {"evaluate": {"seed": 1}}}), visits(1200), tmp_path / "other")


def test_overwrite_repeats_a_study_and_goes_on_after_an_interruption(tmp_path, monkeypatch):
    recipe, ran, stop = small_recipe(variants={"a": {}, "b": {"train": {"seed": 1}}}, train__epochs=1), [], []

    def publish(self, *results, original=Experiment._publish):
        if self.workspace.folder.name in stop:
            raise KeyboardInterrupt
        ran.append(self.workspace.folder.name)
        original(self, *results)

    monkeypatch.setattr(Experiment, "_publish", publish)
    kmm.run(recipe, visits(), tmp_path)
    stop.append("b")
    with pytest.raises(KeyboardInterrupt):
        kmm.run(recipe, visits(), tmp_path, overwrite=True)
    stop.clear()
    kmm.run(recipe, visits(), tmp_path, overwrite=True)
    assert ran == ["a", "b", "a", "b"]


def test_a_run_that_lost_its_model_makes_it_again(run, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "copy")
    (copy / "model.kmm").unlink()
    kmm.run(run.recipe, out=copy)
    assert (copy / "model.kmm").read_bytes() == (run.folder / "model.kmm").read_bytes()


def test_files_with_patients_rows_are_owner_only_and_aggregates_can_be_shared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kmm.base.process.quieten_tensorflow", lambda: None)
    visits().to_csv("visits.csv", index=False)
    changes = {"data__samples": "visits.csv", "data__exclude": {"patient": ["p00003"]}, "train__epochs": 1}
    small_recipe(**changes, variants={"a": {}}).save("study.yaml")
    umask = os.umask(0o022)
    try:
        for arguments in (
            "run study.yaml --out out/study",
            "predict out/study/a --data visits.csv --out out/risks.csv",
            "explain out/study/a --data visits.csv --id v00000 --out out/why.csv",
            "evaluate out/study/a --data visits.csv --out out/outside",
            "cohort study.yaml --out out/cohort",
        ):
            main(arguments.split())
    finally:
        os.umask(umask)
    private = {path for path in (tmp_path / "out").rglob("*") if not path.stat().st_mode & 0o077}
    assert {path.relative_to(tmp_path / "out").as_posix() for path in private} - {"outside/recipe.yaml"} == {
        "study/recipe.yaml", "study/a/recipe.yaml", "study/a/predictions.csv", "outside/predictions.csv",
        "risks.csv", "why.csv", "cohort/samples.csv",
    }  # fmt: skip


def test_leaks_are_refused_before_anything_is_written(tmp_path):
    data = visits().assign(copy=lambda frame: frame["event"].map({0: "home", 1: "back"}))
    with pytest.raises(kmm.KmmError, match="copy"):
        kmm.run(small_recipe(inputs__clinical__columns=["marker", "copy"]), data, tmp_path / "out")
    with pytest.raises(kmm.KmmError, match=r"graph\.features.*outcome"):
        kmm.validate(small_recipe(graph={"features": ["event"]}), data)
    assert not (tmp_path / "out").exists()


def test_a_tilde_is_the_home_folder_in_every_path(run, data, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(shutil.copytree(run.folder, tmp_path / "run"))
    assert kmm.Run("~/run").folder == tmp_path / "run"
    kmm.load("~/run").save("~/model.kmm")
    small_recipe().save("~/small.yaml")
    kmm.cohort("~/small.yaml", data, "~/cohort")
    kmm.simulate("smart", "~/invented", patients=30)
    assert {path.name for path in tmp_path.iterdir()} == {"run", "model.kmm", "small.yaml", "cohort", "invented"}
