"""The saved model as its report prints it, and how predictions move with each variable."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import invented_outcomes
import kmm
import printed_by_hand
from invented_cohorts import fitted, visits
from kmm.report.publishing import write_tables
from kmm.runs.judging import Judging
from kmm.runs.printed import describe
from printed_by_hand import printed

COLUMNS = ["age", "crp", "smoker", "ward", "constant"]
QUICK = {"train.bags": 1, "evaluate": {"holdout": 0.1, "baselines": False, "explain": False}}


def true_risk(table):
    age = (table["age"].fillna(60) - 60) / 12
    return expit(-2 + 0.6 * age**2 + 0.8 * (table["smoker"] == 2) + (table["ward"] == "ICU") + table["crp"].isna())


def patients(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": range(count),
            "age": rng.normal(60, 12, count).round(),
            "crp": rng.lognormal(8, 1, count),
            "smoker": rng.choice([1.0, 2, 2], count),
            "ward": rng.choice(["ICU", "medical", "medical", "<b>surgical"], count),
            "constant": 1.0,
        }
    )
    table[COLUMNS] = table[COLUMNS].mask(rng.random((count, len(COLUMNS))) < [0, 0.1, 0.02, 0.02, 0.02])
    return table.assign(event=(rng.random(count) < true_risk(table)).astype(int))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    recipe = kmm.Recipe(
        data={"id": "id"},
        outcome={"column": "event"},
        inputs={"history": kmm.Table(columns=COLUMNS[:3]), "stay": kmm.Table(columns=COLUMNS[3:])},
        learners=["logistic"],
        train={"bags": 2},
        evaluate={"folds": 2, "baselines": False},
    )
    return kmm.run(recipe, patients(3000, 0), tmp_path_factory.mktemp("printed"))


def awkward():
    """New patients, with values beyond the clipping, gaps that training never had, an unseen level and an empty row."""
    table = patients(200, 1)
    table.loc[0, "crp"], table.loc[1, "age"], table.loc[2, "age"], table.loc[3, "ward"] = 1e8, -900, np.nan, "day case"
    table.loc[4, COLUMNS[:3]] = table.loc[5, COLUMNS] = np.nan
    return table


def test_the_tables_alone_give_the_saved_models_risks(run):
    assert "s1" in set(printed(run.folder, "coefficients")["term"])
    by_hand = printed_by_hand.predictions(run.folder, awkward())["risk"]
    assert logit(by_hand) == pytest.approx(logit(run.model.predict(awkward())["risk"]), abs=1e-4, rel=1e-4)


def test_an_update_is_folded_into_the_equation(run, tmp_path):
    site = patients(1200, 2).assign(event=lambda table: table["event"] | (table["id"] % 5 == 0))
    updated = kmm.update(kmm.load(run.folder, overrides={"evaluate.explain": False}), site, tmp_path)
    by_hand = printed_by_hand.predictions(tmp_path, awkward())["risk"]
    assert by_hand == pytest.approx(updated.model.predict(awkward())["risk"], abs=1e-5)
    assert by_hand != pytest.approx(run.model.predict(awkward())["risk"], abs=0.05)


def test_odds_ratios_are_those_between_two_predictions_and_near_the_planted_ones(run):
    effects = printed(run.folder, "effects").set_index(["variable", "value"])
    for (variable, value), row in effects.iterrows():
        pair = patients(2, 3).assign(age=60, crp=3000, smoker=1, ward="medical", constant=1)
        values = [row["against"], np.nan if value == "(missing)" else value]
        pair[variable] = values if variable == "ward" else np.array(values, float)
        assert np.diff(logit(run.model.predict(pair)["risk"])) == pytest.approx(np.log(row["lp"]), abs=1e-3)
    assert np.log(effects["lp"]["smoker", "2"]) == pytest.approx(0.8, abs=0.25)
    assert effects["against"]["ward"].unique().tolist() == ["medical"]


def test_the_page_has_the_equation_and_the_saved_threshold(run):
    page = run.report.read_text(encoding="utf-8")
    assert f"Its threshold is <b>{run.model.threshold:.6g}</b>" in page
    assert "risk = 1 / (1 + exp(-lp))" in page
    assert "<b>surgical" not in page
    assert {"splines.svg", "dependence.svg"} <= {path.name for path in (run.folder / "figures").iterdir()}


def test_risk_moves_as_it_does_when_everyone_is_given_the_value(run):
    table, everyone = printed(run.folder, "dependence"), patients(3000, 0)
    ages, wards = (table[table["variable"] == name] for name in ("age", "ward"))
    expected = [true_risk(everyone.assign(age=age)).mean() for age in ages["value"]]
    model = kmm.load(run.folder, overrides={"checks": "flag"})
    by_force = [model.predict(everyone[:500].assign(age=age))["risk"].mean() for age in ages["value"][1:-1]]
    # The outer bands are wide, so their mean risk is above the risk at their median.
    assert ages["predicted"].tolist()[1:-1] == pytest.approx(by_force, abs=0.04)
    assert ages["predicted"].tolist() == pytest.approx(expected, abs=0.08)
    [icu] = wards["predicted"][wards["level"].str.lower() == "icu"]
    assert icu == pytest.approx(true_risk(everyone.assign(ward="ICU")).mean(), abs=0.04)


def described(recipe, table):
    model, cohort = fitted(recipe, table)
    return model, describe(model, Judging(model.outcome, cohort, model.outcome.labels(cohort)))


@pytest.mark.parametrize(
    ("invent", "changes"),
    [(name, {}) for name in ("turning", "competing", "multiclass", "ordinal", "multilabel", "symmetric", "skewed")]
    + [("competing", {"outcome.horizon": 5}), ("delayed", {"outcome.horizon": 5})],
)
def test_every_kind_of_outcome_is_printed_whole(invent, changes, tmp_path):
    table, recipe, _ = getattr(invented_outcomes, invent)(1200)
    learner = {"survival": "cox", "regression": "linear"}.get(recipe.outcome["kind"], "logistic")
    model, saved = described(recipe.override(QUICK | {"learners": [learner]} | changes), table)
    write_tables(tmp_path, saved.equation.tables, exact=True)
    by_hand, own = printed_by_hand.predictions(tmp_path, table), model.predict(table).drop(columns=["id", "flags"])
    for column in own.columns[1:] if "risk_5" in own else own:
        assert by_hand[column] == pytest.approx(own[column].to_numpy(), abs=1e-5, rel=1e-5)


def test_with_mice_the_equation_holds_for_complete_rows(tmp_path):
    inputs = {"clinical": kmm.Table(columns=COLUMNS[:4], prepare=[{"mice": {"iterations": 1}}, "scale"])}
    recipe = kmm.Recipe(outcome={"column": "event"}, inputs=inputs, learners=["logistic"]).override(QUICK)
    model, saved = described(recipe, patients(300, 0))
    write_tables(tmp_path, saved.equation.tables, exact=True)
    complete = patients(50, 1).dropna().reset_index(drop=True)
    assert saved.equation.filled_by == {"clinical": "mice"}
    by_hand = printed_by_hand.predictions(tmp_path, complete)["risk"]
    assert by_hand == pytest.approx(model.predict(complete)["risk"], abs=1e-5)


def test_a_blend_gives_its_weights_and_a_regression_on_text_says_why_it_has_no_equation():
    inputs = {"clinical": kmm.Table(columns=["marker"])}
    recipe = kmm.Recipe(outcome={"column": "event"}, inputs=inputs, learners=["logistic", "lightgbm"]).override(QUICK)
    model, saved = described(recipe, visits())
    assert [row["weight"] for row in saved.weights] == [member.weight for member in model.blend.members]
    assert (saved.equation, saved.without_equation) == (None, "")
    _, saved = described(recipe.override({"learners": ["logistic"], "inputs.note": kmm.Text(column="note")}), visits())
    assert saved.without_equation == "the input note is no table"
