from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from invented_records import table
from kmm.base.errors import KmmError
from kmm.base.text import TEXT
from kmm.cohorts.audit import predictors as audit_predictors
from kmm.cohorts.audit.audit import ALLOWED, LATE, audit
from kmm.cohorts.audit.duplicates import DUPLICATE
from kmm.cohorts.audit.predictors import ABSENCE, PREDICTS
from kmm.cohorts.cohort import Cohort, Labels
from kmm.cohorts.records import Records

N = 600
ROW = np.arange(N)
EVENT = (ROW % 4 == 1).astype(np.int8)
FLIPPED = np.where(ROW % 49 == 0, 1 - EVENT, EVENT)
NOISE = np.random.default_rng(0).normal(size=N)


def single(kind, name, values):
    values = pd.Series(list(values), dtype=TEXT)
    return Records.of(kind, values.dropna().to_frame(name), np.flatnonzero(values.notna()), len(values))


def text(values):
    return single("text", "text", values)


def events(owners, codes, values=np.nan, samples=N):
    frame = pd.DataFrame({"day": np.float32(0), "code": pd.Categorical(codes), "value": np.float32(values)})
    return Records.of("events", frame, owners, samples)


def prose(count=N, seed=0):
    words = np.random.default_rng(seed).zipf(1.3, (count, 20)) % 3000
    return np.array([" ".join(f"w{word}" for word in row) for row in words], object)


def cohort_of(inputs, patients=None):
    ids = np.arange(len(next(iter(inputs.values()))))
    samples = pd.DataFrame({"id": ids, "patient": ids if patients is None else patients}).astype(TEXT)
    return Cohort(samples, pd.DataFrame(index=ids), inputs)


def run(event=EVENT, time=None, patients=None, folds=None, **inputs):
    cohort = cohort_of(inputs, patients)
    folds = cohort.patients % 5 if folds is None else folds
    return audit(cohort, Labels(event, time), outcome_columns=("dead", "days"), folds=folds)


def only(found, check):
    assert found["check"].tolist() == [check]
    return found["finding"].iloc[0]


@pytest.mark.parametrize(
    "copy",
    [
        EVENT,
        1 - EVENT,
        7.5 * EVENT - 2,
        np.where(EVENT, "ja", "nee"),
        np.where(EVENT, "x", None),
        np.where(ROW % 7 == 0, np.nan, EVENT),
        np.where(EVENT, ROW % 3 * 2, ROW % 5 * 2 + 1),
    ],
    ids=["renamed", "inverted", "rescaled", "words", "blank for no", "with gaps", "finer"],
)
def test_a_recoded_outcome_is_refused(copy):
    with pytest.raises(KmmError, match=r"inputs\.clinical: column 'status' is a copy of the outcome"):
        run(clinical=table(age=NOISE, status=copy))


def test_every_copy_is_named_at_once_and_no_value_is_shown():
    matrix = np.column_stack([NOISE, EVENT])[::-1].astype(np.float32)
    with pytest.raises(KmmError) as error:
        run(
            clinical=table(age=NOISE, dead=NOISE),
            note=text(np.where(EVENT, "Overleden", "Ontslagen")),
            labs=events(np.tile(ROW, 2), ["sodium"] * N + ["status"] * N, np.r_[NOISE, EVENT]),
            codes=events(ROW, np.where(EVENT, "DEATH", "HOME")),
            film=Records.of("vectors", pd.DataFrame({"row": ROW[::-1], "item": 0}), ROW, N, matrix),
        )
    assert [problem.split(" is ")[0] for problem in error.value.problems] == [
        "inputs.clinical: column 'dead'",
        "inputs.note: the text",
        "inputs.labs: the last value of the code 'status'",
        "inputs.codes: the code",
        "inputs.film: number 2 of the vectors",
    ]
    assert "Overleden" not in str(error.value)


@pytest.mark.parametrize(
    "recode", [lambda days: days, lambda days: np.round(days / 365.25), lambda days: -np.log(days)]
)
def test_the_follow_up_time_is_refused_in_any_unit(recode):
    days = np.random.default_rng(1).integers(1, 3650, N).astype(float)
    with pytest.raises(KmmError, match="column 'seen' is the outcome's follow-up time"):
        run(time=days, clinical=table(age=NOISE, seen=recode(days)))


def test_a_column_close_to_the_follow_up_time_is_reported():
    days = np.random.default_rng(1).uniform(1, 3650, N)
    assert "'enrolled'" in only(run(time=days, clinical=table(age=NOISE, enrolled=100 * NOISE - days)), PREDICTS)


def test_only_a_samples_own_row_of_a_history_is_examined():
    earlier, own = EVENT, NOISE
    history = Records.of("table", pd.DataFrame({"x": np.r_[earlier, own]}), np.tile(ROW, 2), N)
    assert run(clinical=history).empty
    with pytest.raises(KmmError):
        run(clinical=Records.of("table", pd.DataFrame({"x": np.r_[own, earlier]}), np.tile(ROW, 2), N))


def test_a_fit_that_chance_explains_is_no_copy():
    assert run(EVENT[:6], clinical=table(sex=EVENT[:6])).empty
    assert run(clinical=table(identifier=ROW.astype(str))).empty
    patients = ROW // 60
    assert run((patients % 3 == 0).astype(np.int8), patients=patients, clinical=table(age=patients * 7 % 10)).empty


@pytest.mark.parametrize("sign", [1, -1])
def test_a_near_perfect_number_is_reported_with_its_auroc(sign):
    score = np.round(3 * EVENT + NOISE, 1)
    finding = only(run(clinical=table(age=NOISE, score=sign * score)), PREDICTS)
    assert finding == f"By itself, column 'score' reaches an AUROC of {roc_auc_score(EVENT, score):.3f} on 600 samples."


def test_a_near_perfect_category_is_reported():
    assert "'ward'" in only(run(clinical=table(ward=np.array(list("adcb"))[2 * FLIPPED + ROW // 300])), PREDICTS)


@pytest.mark.parametrize("event", [EVENT, 1 - EVENT])
def test_a_value_that_marks_a_pure_subgroup_is_reported(event):
    finding = only(run(event, clinical=table(destination=np.where(ROW % 20 == 1, 11, ROW // 100))), PREDICTS)
    assert finding.startswith(f"{30 * event[1]} of the 30 samples where column 'destination' is 11 have the outcome")


@pytest.mark.parametrize("event", [EVENT, 1 - EVENT])
@pytest.mark.parametrize("spelling", [[0, 1], ["nooit", "ooit"]])
def test_a_value_that_rules_the_outcome_in_or_out_is_reported(event, spelling):
    ever = np.array(spelling)[(ROW % 4 > 0).astype(int)]
    assert only(run(event, clinical=table(ever=ever)), PREDICTS).startswith(f"{150 * int(event[0])} of the 150 samples")


@pytest.mark.parametrize("risks", [[0, 0.04, 0.3, 0.6], [0.03, 0.5], [0.05, 0.15, 0.4, 0.8]])
@pytest.mark.parametrize("seed", range(5))
def test_an_honest_scale_rules_nothing_out(risks, seed):
    rng = np.random.default_rng(seed)
    grade = rng.integers(0, len(risks), N)
    assert run((rng.random(N) < np.array(risks)[grade]).astype(np.int8), clinical=table(grade=grade)).empty


def test_a_word_that_marks_a_subgroup_is_found_in_any_case_note_or_punctuation():
    marked = ROW[ROW % 12 == 1]
    extra = np.resize(["Patiënt OVERLEDEN.", "(overleden)", "status:Overleden\noverleden"], len(marked))
    frame = pd.DataFrame({"text": np.r_[prose() + " patiënt status", extra]}, dtype=TEXT)
    found = run(note=Records.of("text", frame, np.r_[ROW, marked], N))
    assert only(found[found["check"] != DUPLICATE], PREDICTS) == (
        "50 of the 50 samples with the word 'overleden' have the outcome, against 100 of the other 550."
    )


def test_a_word_that_only_the_others_have_is_reported():
    assert "'home'" in only(run(note=text(prose() + np.where(FLIPPED, "", " home"))), PREDICTS)


def test_long_texts_are_sampled_whatever_their_order(monkeypatch):
    monkeypatch.setattr(audit_predictors, "MOST_CHARACTERS", 30_000)
    cohort = cohort_of({"note": text(prose() + np.where(ROW % 8 == 1, " expired", ""))})
    found = [
        audit(cohort.take(order), Labels(EVENT[order]), outcome_columns=(), folds=order % 5)
        for order in (ROW, ROW[::-1])
    ]
    assert "'expired'" in only(found[0], PREDICTS) and found[0]["finding"][0].endswith("of the 600 samples.")
    pd.testing.assert_frame_equal(*found)


def test_many_telling_words_do_not_flood_the_report():
    found = run(note=text(prose() + np.where(ROW % 8 == 1, "".join(f" sign{k}" for k in range(40)), "")))
    assert len(found) == 6 and "35 in all" in found["finding"].iloc[-1]


@pytest.mark.parametrize("sharing, named", [(4, False), (5, True)])
def test_what_few_patients_have_is_never_named(sharing, named):
    count = 3000
    event = (np.arange(count) < 10 * sharing).astype(np.int8)
    patients = np.where(event, np.arange(count) // 10, np.arange(count))
    found = run(event, patients=patients, note=text(prose(count) + np.where(event, " jansen", "")))
    assert found["finding"].str.contains("jansen").any() == named


def test_a_telling_event_code_is_reported():
    marked = ROW[ROW % 8 == 1]
    codes = [*np.resize(["a", "b", "c"], N), *["autopsy"] * (2 * len(marked))]
    finding = only(run(labs=events(np.r_[ROW, marked, marked], codes)), PREDICTS)
    assert finding.startswith("75 of the 75 samples with the code 'autopsy'")


def test_the_absence_of_an_input_or_a_column_is_reported():
    absent = ROW % 8 == 1
    found = run(note=text(np.where(absent, None, prose())), clinical=table(crp=np.where(EVENT, NOISE, np.nan)))
    assert found.to_numpy().tolist() == [
        [ABSENCE, "note", "75 of the 75 samples that lack this input have the outcome, against 75 of the other 525."],
        [
            ABSENCE,
            "clinical",
            "0 of the 450 samples that lack column 'crp' have the outcome, against 150 of the other 150.",
        ],
    ]


def test_identical_text_counts_only_across_patients_and_folds():
    notes = prose()
    notes[5], notes[10:14] = notes[0], "No abnormalities."
    assert run(note=text(notes)).empty
    notes[[2, 3]] = notes[1]
    assert only(run(note=text(notes)), DUPLICATE).startswith("3 samples of 3 patients share texts")
    assert run(note=text(notes), patients=np.where(ROW < 4, 1, ROW), folds=ROW % 5).empty


def test_identical_films_are_found_by_content(tmp_path):
    contents = [b"first", b"other", b"first", b"longer", b"longer"]
    paths = [tmp_path / f"{number}.jpg" for number in range(7)]
    for path, content in zip(paths, contents, strict=False):
        path.write_bytes(content)
    films = single("image", "path", map(str, paths))
    finding = only(run(EVENT[:7], folds=np.array([-1, 0, 0, -1, -1, 0, -1]), film=films), DUPLICATE)
    assert finding.startswith("2 samples of 2 patients share films") and "(1 distinct)" in finding
    assert run(EVENT[:7], folds=np.full(7, -1), film=films).empty


def test_late_records_and_warnings_are_repeated():
    cohort = replace(cohort_of({"a": table(x=NOISE)}), late={"a": 1200, "b": 0}, warnings=("Deaths count.",))
    found = audit(cohort, Labels(EVENT), outcome_columns=(), folds=ROW % 5)
    assert found[["check", "input"]].to_numpy().tolist() == [[LATE, "a"], [ALLOWED, ""]]
    assert "1,200" in found["finding"][0] and found["finding"][1] == "Deaths count."


@pytest.mark.parametrize("event", [EVENT, 0 * EVENT, 0 * EVENT + 1])
def test_empty_and_constant_inputs_give_an_empty_table(event):
    found = run(
        event,
        time=np.ones(N),
        clinical=table(blank=np.full(N, np.nan), same=np.ones(N), age=NOISE, none=[None] * N),
        nobody=table(x=NOISE).where(ROW < 0),
        note=text([None] * N),
        marks=text(["..."] * N),
        film=single("image", "path", [None] * N),
        labs=events([], [], []),
    )
    assert found.empty and list(found) == ["check", "input", "finding"]


@pytest.mark.parametrize("count, intercept", [(30, 0), (100, -1), (400, 2), (1000, -4), (3000, -1.5)])
@pytest.mark.parametrize("seed", range(4))
def test_honest_predictors_raise_no_alarm(count, intercept, seed):
    rng = np.random.default_rng(seed)
    patients = rng.integers(0, count // 2, count)
    age, smoker = rng.normal(size=count)[patients], (rng.random(count) < 0.2)[patients]
    event = (rng.random(count)[patients] < expit(intercept + age + smoker)).astype(np.int8)
    columns = {f"c{levels}": rng.integers(0, levels, count)[patients].astype(str) for levels in (2, 3, 10, 40, 500)}
    columns |= {f"n{gaps}": np.where(rng.random(count) < gaps, np.nan, age.round(1)) for gaps in (0, 0.1, 0.5, 0.95)}
    found = run(
        event,
        time=rng.exponential(size=count),
        patients=patients,
        clinical=table(**columns),
        note=text(
            np.where(rng.random(count) < 0.1, None, prose(count, seed)[patients] + np.where(smoker, " rookt", ""))
        ),
        labs=events(rng.integers(0, count, 5000), rng.zipf(1.5, 5000).astype(str), rng.normal(size=5000), count),
    )
    assert found.empty
