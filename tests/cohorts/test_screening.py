"""New data against what a model was trained on."""

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import fitted
from kmm.cohorts.levels import respellings
from kmm.cohorts.scales import learn_scale


def patients(count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": range(count),
            "sex": rng.choice(["M", "F"], count),
            "smoker": rng.choice(["Yes", "No"], count),
            "clinic": rng.choice(["010", "020", "130"], count),
            "treated": rng.integers(2, size=count),
            "weight": rng.normal(80, 16, count).round(1),
            "crp": rng.lognormal(2, 1.2, count).round(2),
            "sofa": rng.poisson(4, count),
        }
    )
    score = (
        (frame["smoker"] == "Yes") * 1.0 + (frame["clinic"] == "010") + frame["treated"] + np.log(frame["crp"]) - 3.5
    )
    return frame.assign(y=(score + rng.logistic(size=count) > 0).astype(int))


def labs(count, seed, factor=1.0):
    values = np.random.default_rng(seed).normal([1, 140], [0.2, 4], (count, 2)) * [factor, 1]
    return pd.DataFrame(
        {"id": np.repeat(range(count), 2), "code": ["02160", "sodium"] * count, "value": values.ravel()}
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screening")
    labs(500, 0).to_csv(folder / "labs.csv", index=False)
    data = patients(500, 0)
    recipe = kmm.Recipe(
        data={"id": "id", "folder": str(folder)},
        outcome={"column": "y"},
        inputs={"clinical": kmm.Table(columns=list(data)[1:-1]), "labs": kmm.Events(file="labs.csv")},
        train={"epochs": 2, "bags": 1},
        evaluate={"holdout": 0.2, "baselines": ["logistic"]},
    )
    fitted(recipe, data)[0].save(folder / "model.kmm")
    return folder / "model.kmm"


@pytest.fixture(scope="module")
def model(trained):
    return kmm.load(trained)


@pytest.fixture
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labs(60, 1).to_csv("labs.csv", index=False)
    return patients(60, 1)


def test_the_levels_stand_in_the_recipe(model):
    levels = model.recipe.inputs["clinical"].levels
    assert levels == {"sex": ("f", "m"), "smoker": ("no", "yes"), "clinic": ("010", "020", "130")}


@pytest.mark.parametrize(
    "change",
    [
        lambda new: new.assign(smoker=new["smoker"] == "Yes"),
        lambda new: new.assign(smoker=(new["smoker"] == "Yes") * 1.0),
        lambda new: new.assign(smoker=new["smoker"].str[0].astype("category")),
        lambda new: new.assign(clinic=new["clinic"].astype(int)),
        lambda new: new.assign(treated=new["treated"].astype(bool)),
        lambda new: new.assign(treated=new["treated"].map({0: "no", 1: "YES"})),
        lambda new: new.convert_dtypes(),
    ],
)
def test_the_same_meaning_in_another_spelling_gives_the_same_risk(model, new, change):
    expected = model.predict(new)
    change(new).to_csv("new.csv", index=False)
    for data in (change(new), "new.csv", change(new)[:1]):
        predictions = model.predict(data)
        assert predictions["risk"].to_numpy() == pytest.approx(expected["risk"][: len(predictions)], abs=1e-6)
        assert predictions["flags"].tolist() == expected["flags"][: len(predictions)].tolist()


def test_a_code_of_events_may_lose_its_leading_zero(model, new):
    expected = model.predict(new)["risk"]
    labs(60, 1).replace({"code": {"02160": "2160"}}).to_csv("labs.csv", index=False)
    assert model.predict(new)["risk"].equals(expected)


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("sex", lambda values: values.map({"M": 1, "F": 2})),
        ("sex", lambda values: values.replace("F", "W")),
        ("treated", lambda values: values + 1),
        ("weight", lambda values: values * 2.2),
        ("weight", lambda values: values * 1000),
        ("crp", lambda values: values * 10),
        ("crp", lambda values: values / 10),
    ],
)
def test_another_coding_or_unit_is_refused_by_name_unless_the_user_knows_better(model, trained, new, column, change):
    new[column] = change(new[column])
    for use in (model.predict, lambda data: kmm.evaluate(model, data), lambda data: kmm.explain(model, data, 3)):
        with pytest.raises(kmm.KmmError, match=f"column '{column}'") as refusal:
            use(new)
        assert len(refusal.value.problems) == 2
    flags = kmm.load(trained, overrides={"checks": "flag"}).predict(new)["flags"]
    assert flags.str.contains(column).mean() > 0.3


def test_events_in_another_unit_or_vocabulary_are_refused(model, new):
    labs(60, 1, factor=88.4).to_csv("labs.csv", index=False)
    with pytest.raises(kmm.KmmError, match="code '02160' of the input 'labs'"):
        model.predict(new)
    labs(60, 1).assign(code=["CREA", "NATR"] * 60).to_csv("labs.csv", index=False)
    with pytest.raises(kmm.KmmError, match="codes of the input 'labs'"):
        model.predict(new)


def test_a_single_implausible_row_is_scored_flagged_and_counted(model, new):
    new.loc[1, "sofa"], new.loc[2, ["weight", "clinic"]], new.loc[3, "crp"] = -1, [999, "555"], np.nan
    predictions = model.predict(new)
    assert predictions["flags"][:4].tolist() == ["", "sofa", "clinic; weight", ""]
    assert predictions["risk"].between(0, 1).all()
    counts = predictions.attrs["counts"]
    assert counts["clinical: sofa: values outside the range of training"] == 1
    assert counts["clinical: clinic: values that were rare or unseen in training"] == 1
    assert counts["clinical: crp: missing numbers set to the median"] == 1
    alone = model.predict(new[2:3])
    assert (alone["flags"][0], alone["risk"][0]) == ("clinic; weight", pytest.approx(predictions["risk"][2], abs=1e-6))


def test_an_ordinary_shift_passes(model, new):
    shifted = new.assign(sex="F", weight=new["weight"] + 15, crp=new["crp"] * 2, sofa=new["sofa"] + 3, treated=1)
    assert (model.predict(shifted)["flags"] == "").mean() > 0.9


@pytest.mark.parametrize("seed", range(20))
def test_fresh_values_of_any_shape_are_hardly_ever_implausible(seed):
    rng = np.random.default_rng(seed)
    draws = (rng.normal(50, 9, 1300), rng.lognormal(0, 1, 1300), rng.poisson(0.5, 1300) * 1.0, rng.standard_t(4, 1300))
    for values in draws:
        scale = learn_scale(values[:300], np.arange(300))
        assert scale.implausible(values[300:]).mean() < 0.02
        assert not scale.in_another_unit(values[300:330], np.arange(30))


def test_a_scale_shows_no_value_that_a_few_patients_have():
    values = np.repeat(np.r_[np.zeros(40), 71.3, 88.9], 30)
    assert set(learn_scale(values, np.repeat(range(42), 30))) == {0}


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["0", "1"], {"true": "1", "no": "0"}),
        (["f", "m"], {}),
        (["no", "unknown", "yes"], {"true": "yes", "f": "no", "0": "no"}),
        (["007", "038.9"], {"7": "007", "38.9": "038.9"}),
        (["007", "07"], {}),
    ],
)
def test_only_an_evident_spelling_is_changed(levels, expected):
    assert respellings({"true", "no", "f", "0", "7", "38.9"} - set(levels), levels) == expected


def test_rotterdam_to_gbsg_is_an_ordinary_shift(real_data):
    rotterdam, gbsg = (pd.read_csv(real_data / f"clinical-tables/{name}.csv.gz") for name in ("rotterdam", "gbsg"))
    gbsg["size"] = pd.cut(gbsg["size"], [0, 20, 50, 999], labels=["<=20", "20-50", ">50"])
    columns = ["age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon"]
    for categories in ([], ["meno", "grade", "hormon"]):
        inputs = {"clinical": kmm.Table(columns=columns, categories=categories)}
        recipe = kmm.Recipe(outcome={"column": "recur"}, inputs=inputs, train={"epochs": 1, "bags": 1})
        flags = fitted(recipe.override({"evaluate.baselines": False}), rotterdam)[0].predict(gbsg)["flags"]
        # Rotterdam had no tumours of grade 1.
        assert flags.str.contains("grade").tolist() == (gbsg["grade"] == 1).tolist()
        assert (flags[gbsg["grade"] > 1] != "").mean() < 0.01
