import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from kmm_simulate.smart import HORIZON_DAYS, Smart


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smart")
    Smart().write(folder, 20_000, 3)
    return folder


@pytest.fixture(scope="module")
def patients(folder):
    return pd.read_csv(folder / "patients.csv")


@pytest.fixture(scope="module")
def truth(folder):
    return pd.read_csv(folder / "truth.csv")


def test_shares_follow_table_1(patients):
    counts = {"smoking": 1549, "chd": 2166, "stroke": 1076, "pad": 631, "aaa": 306, "diabetes": 1047}
    counts |= {"hypertension": 2353, "dyslipidemia": 432, "mace": 1385}
    assert (5603 * patients[list(counts)].mean()).to_dict() == pytest.approx(counts, abs=56)
    assert (patients["sex"] == "female").mean() == pytest.approx(0.344, abs=0.01)


def test_measurements_follow_table_1(patients):
    moments = {"age": (56.2, 12.5), "bmi": (26.8, 4.3), "sbp": (140, 21), "dbp": (83, 13), "cholesterol": (5.14, 1.38)}
    moments |= {"ldl": (3.1, 1.16), "hdl": (1.27, 0.38), "hemoglobin": (6.0, 2.04), "tsh": (0.9, 0.09)}
    for name, expected in moments.items():
        assert (patients[name].mean(), patients[name].std()) == pytest.approx(expected, rel=0.025), name
    quartiles = {"triglycerides": (1.2, 1.7, 2.5), "mdrd": (68, 80, 91), "hba1c": (5.4, 5.7, 6.1)}
    quartiles |= {"creatinine": (73, 84, 97), "crp": (0.9, 1.95, 4.2), "years_since_diagnosis": (0, 0, 4)}
    for name, expected in quartiles.items():
        assert tuple(patients[name].quantile([0.25, 0.5, 0.75])) == pytest.approx(expected, rel=0.04), name


def test_variables_go_together_and_have_gaps(patients):
    assert patients["sbp"].corr(patients["dbp"]) > 0.5 and patients["mdrd"].corr(patients["creatinine"]) < -0.5
    assert patients[["sbp", "hdl", "mdrd", "report"]].isna().mean().between(0.01, 0.06).all()
    assert patients["report"].str.split().str.len().mean() == pytest.approx(25, abs=2)


def test_the_outcome_follows_the_true_risk(patients, truth):
    assert truth["id"].equals(patients["patient_id"])
    np.testing.assert_allclose(truth["risk"], 1 / (1 + np.exp(-truth.iloc[:, 2:].sum(axis=1))), atol=1e-7)
    tenths = (
        truth.assign(mace=patients["mace"]).groupby(pd.qcut(truth["risk"], 10, labels=False))[["risk", "mace"]].mean()
    )
    np.testing.assert_allclose(tenths["mace"], tenths["risk"], atol=0.03)
    assert 0.88 < roc_auc_score(patients["mace"], truth["risk"]) < 0.93


def test_censored_times_follow_the_same_risk(patients, truth):
    expected = -np.log1p(-truth["risk"]) * (patients["followup_days"] - 0.5) / HORIZON_DAYS
    assert patients["event"].sum() == pytest.approx(expected.sum(), rel=0.05)
    assert (patients["event"] <= patients["mace"]).all() and patients["event"].sum() < 0.9 * patients["mace"].sum()


def test_the_table_holds_its_terms(patients, truth):
    for name in ("age", "pad", "aaa"):
        assert patients[name].notna().all() and truth[name].corr(patients[name]) == pytest.approx(1)
    assert not truth["diabetes_x_report_calcification"][patients["diabetes"] == 0].any()
    assert not truth.filter(like="report")[patients["report"].isna()].any(axis=None)


@pytest.mark.parametrize("term", ["report_heart_failure", "diabetes_x_report_calcification"])
def test_the_report_holds_its_terms_but_no_single_word_does(patients, truth, term):
    rows = patients[patients["diabetes"] == 1].dropna(subset="report")
    planted = (truth[term][rows.index] > 0).to_numpy()

    def score(column):
        pairs = CountVectorizer(ngram_range=(1, 2)).fit_transform(rows[column])
        model = LogisticRegression(solver="liblinear").fit(pairs[::2], planted[::2])
        return roc_auc_score(planted[1::2], model.decision_function(pairs[1::2]))

    assert score("report") > 0.99 and score("noise_report") < 0.58
    words = CountVectorizer(binary=True).fit_transform(rows["report"]).toarray()
    assert np.abs(words[planted].mean(axis=0) - words[~planted].mean(axis=0)).max() < 0.6
