"""The manual's worked study on the real cohorts, beside lifelines and statsmodels."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter, KaplanMeierFitter
from scipy.special import logit
from statsmodels.duration.hazard_regression import PHReg

import kmm
import printed_by_hand
from kmm.cli.main import main
from printed_by_hand import printed
from test_docs import BLOCK, WORKED_STUDY, commands

HORIZON = 1826


@pytest.fixture(scope="module")
def study(real_data, tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("study"), {}
    with contextlib.chdir(folder):
        for name in ("rotterdam", "gbsg"):
            pd.read_csv(real_data / f"clinical-tables/{name}.csv.gz").to_csv(f"{name}.csv")
        for _, language, code in BLOCK.findall(WORKED_STUDY.read_text(encoding="utf-8")):
            if language == "yaml":
                Path("breast.yaml").write_text(code, encoding="utf-8")
            elif language == "python":
                exec(code, names)
            for arguments, _ in commands(code):
                main(arguments)
    return folder


def to_the_horizon(cohort):
    event = (cohort["status"] == 1) & (cohort["rfstime"] <= HORIZON)
    return pd.DataFrame({"time": cohort["rfstime"].clip(upper=HORIZON), "event": event})


def test_the_pages_figures_and_tables_are_the_runs(study):
    page = WORKED_STUDY.read_text(encoding="utf-8")
    rows = re.findall(r"^\| .*`(\w+)` \| (0\..*) \|$", page, re.MULTILINE)
    assert len(rows) == 4
    for folder, cells in rows:
        metrics = kmm.Run(study / folder).metrics
        names = "c_index", "observed_expected", "calibration_slope", "brier"
        measured = [metrics[name][end] for name in names for end in ("value", "low", "high")]
        assert list(map(float, re.findall(r"\d\.\d+", cells))) == pytest.approx(measured, abs=0.006)
    tables = re.findall(r"`(\w+)`", page.partition("For the paper")[2].partition("## ")[0])
    assert len(tables) > 10
    assert set(tables) <= {path.stem for path in study.glob("rotterdam/tables/*.csv")}


@pytest.mark.parametrize("folder", ["rotterdam", "updated"])
def test_the_printed_equation_gives_the_models_risks(study, folder):
    gbsg = pd.read_csv(study / "validation.csv")
    risks = kmm.load(study / folder).predict(gbsg)["risk"]
    assert printed_by_hand.predictions(study / folder, gbsg)["risk"] == pytest.approx(risks, abs=1e-5)


def test_the_hazard_ratios_are_near_those_of_an_unpenalised_fit_of_the_same_terms(study):
    cohort, scales = pd.read_csv(study / "development.csv"), printed(study / "rotterdam", "scales")
    terms = pd.get_dummies(cohort["size"]).drop(columns="<=20")
    for scale in scales.to_dict("records"):
        own = pd.DataFrame(printed_by_hand.number_terms(cohort[scale["variable"]], scale))
        terms = terms.join(own.dropna(axis=1).add_prefix(f"{scale['variable']} "))
    outcome = to_the_horizon(cohort)
    reference = PHReg(outcome["time"], terms.astype(float), outcome["event"], ties="efron").fit()
    effects = printed(study / "rotterdam", "effects").set_index(["variable", "value"])["lp"]
    rows = {size: ("size", size) for size in ("20-50", ">50")}
    for term, row in (rows | {f"{name} u": (name, "1") for name in ("meno", "grade3", "hormon")}).items():
        place = terms.columns.get_loc(term)
        assert np.log(effects[row]) == pytest.approx(reference.params[place], abs=2 * reference.bse[place])
        assert 0 < np.log(effects[row]) / reference.params[place] < 1
    outcome["lp"] = terms.to_numpy(float) @ reference.params
    risks = 1 - CoxPHFitter().fit(outcome, "time", "event").predict_survival_function(outcome, times=[HORIZON]).iloc[0]
    difference = np.abs(kmm.load(study / "rotterdam").predict(cohort)["risk"] - risks).mean()
    assert difference < 0.02


def test_the_calibration_slope_is_that_of_a_weighted_logistic_regression(study):
    run = kmm.Run(study / "gbsg")
    time, status, risk = (run.predictions[name] for name in ("time", "label", "risk"))
    event = (status == 1) & (time <= HORIZON)
    # An event comes before a censoring on the same day.
    staying = KaplanMeierFitter().fit(time - 0.25 * status, status == 0).survival_function_at_times
    known = event | (time >= HORIZON)
    weights = 1 / staying(time.clip(upper=HORIZON)[known] - 0.5).to_numpy()
    design = sm.add_constant(logit(risk[known]))
    reference = sm.GLM(event[known].astype(int), design, sm.families.Binomial(), var_weights=weights).fit()
    assert run.metrics["calibration_slope"]["value"] == pytest.approx(reference.params["risk"], abs=1e-3)
