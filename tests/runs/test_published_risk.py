"""`kmm evaluate` on a column of risks, with no model."""

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter
from sklearn.metrics import brier_score_loss, roc_auc_score

import kmm
from invented_cohorts import visits
from invented_outcomes import competing
from kmm.cli.main import main

EVENT = {"column": "event"}


def test_a_risk_is_judged_as_it_stands_where_there_is_one(tmp_path):
    table = visits().assign(risk=lambda table: table["risk"].where(table.index >= 7) / 2)
    run = kmm.evaluate(data=table, out=tmp_path, risk="risk", outcome=EVENT, overrides={"data.patient": "patient"})
    events, risks = table["event"][7:], table["risk"][7:]
    assert run.predictions["risk"].to_numpy() == pytest.approx(risks)
    assert run.metrics["auroc"]["value"] == pytest.approx(roc_auc_score(events, risks))
    assert run.metrics["brier"]["value"] == pytest.approx(brier_score_loss(events, risks))
    assert run.metrics["observed_expected"]["value"] == pytest.approx(events.mean() / risks.mean())
    assert pd.read_csv(tmp_path / "tables/flow.csv").set_index("step")["excluded"]["No published risk"] == 7
    assert run.provenance["backend"] is None
    assert not (tmp_path / "model.kmm").exists()


def test_the_command_judges_percentages_beside_a_competing_event(tmp_path, monkeypatch):
    table, _, truth = competing(600)
    monkeypatch.chdir(tmp_path)
    table.assign(score=100 * truth["risk_5"]).to_csv("cohort.csv", index=False)
    outcome = "--outcome status --follow-up years --horizon 5 --competing 2"
    main(f"evaluate --data cohort.csv --risk score --percent {outcome} --out run".split())
    reference = AalenJohansenFitter(calculate_variance=False, seed=0).fit(table["years"], table["status"], 1)
    expected = reference.cumulative_density_.loc[:5].iloc[-1, 0] / truth["risk_5"].mean()
    assert kmm.Run("run").metrics["observed_expected"]["value"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"risk": "percent", "outcome": EVENT}, "column 'percent': a risk must be from 0 to 1; for percentages"),
        ({"risk": "marker", "outcome": EVENT, "percent": True}, "must be from 0 to 100"),
        ({"risk": "empty", "outcome": EVENT}, "no values in the column 'empty'"),
        ({"risk": "event", "outcome": EVENT}, "outcome"),
        ({"risk": "risk", "outcome": {"kind": "multiclass", "column": "ward"}}, "this multiclass outcome"),
        ({"risk": "risk", "outcome": EVENT, "overrides": {"evaluate.site": "ward"}}, "setting of a model"),
        ({"risk": "risk", "outcome": EVENT, "overrides": {"evaluate.threshold": "f1"}}, "no validation patients"),
        ({"risk": "marked", "outcome": EVENT}, "If it is %, pass --percent"),
        ({"risk": "risk"}, "--outcome"),
        ({"model": "model.kmm", "risk": "risk"}, "not both"),
    ],
)
def test_what_is_no_risk_of_one_event_is_refused(arguments, message, tmp_path):
    table = visits(100).assign(percent=lambda table: 100 * table["risk"], empty=np.nan)
    table["marked"] = table["risk"].map("{:.2f}%".format)
    with pytest.raises(kmm.KmmError, match=message):
        kmm.evaluate(data=table, out=tmp_path, **arguments)
