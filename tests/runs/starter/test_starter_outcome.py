import numpy as np
import pandas as pd
import pyreadstat
import pytest
import yaml

import kmm
from kmm.cli.main import main

ROWS = 200


@pytest.mark.parametrize(
    ("event", "other"),
    [
        ("Yes", "no"),
        ("1:DECEASED", "0:LIVING"),
        ("1_yes", "0_no"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("Dead", "Alive"),
        ("décédé", "vivant"),
        ("死亡", "存活"),
        ("sepsis", "no sepsis"),
    ],
)
@pytest.mark.parametrize("events", [50, 150])
def test_an_evident_event_is_taken_however_common(start, frame, event, other, events):
    labels = start(frame.assign(died=[event] * events + [other] * (ROWS - events))).labels
    assert labels.event.tolist() == [1] * events + [0] * (ROWS - events)


@pytest.mark.parametrize(
    "values",
    [[1, 2], [0, 1, 9], [0, 1, 2], ["negative", "positive", "invalid"], ["0:dead", "1:alive"], ["m", "f"], list("tfn")],
)
def test_any_other_event_is_asked_for(start, frame, values):
    with pytest.raises(kmm.KmmError, match="--positive") as error:
        start(frame.assign(died=np.resize(values, ROWS)))
    assert all(repr(str(value)) in str(error.value) for value in values)


@pytest.mark.parametrize(
    ("values", "positive", "events"),
    [
        ([1, 2], 1, [1, 0]),
        ([0, 1, 9, 0], 1, [0, 1, 0]),
        ([0, 1, 2, 3], [1, 2], [0, 1, 1, 0]),
        (["negative", "Positive", "invalid", None], "positive", [0, 1]),
        (["NO", ">30", "<30", "NO"], "<30", [0, 0, 1, 0]),
        (["yes", "no"], 0, [0, 1]),
    ],
)
def test_the_answer_is_followed_and_unknown_outcomes_are_excluded(start, frame, values, positive, events):
    labels = start(frame.assign(died=values * (ROWS // len(values))), positive=positive).labels
    assert labels.event.tolist() == events * (ROWS // len(values))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (0, {}, "two classes"),
        (np.arange(ROWS) / 7, {"positive": 1}, "200 different"),
        ([1, 2] * 100, {"positive": 3}, "no value '3'"),
        ([1, 2] * 100, {"positive": [1, 2]}, "every known value"),
        ([0, 1] * 100, {"follow_up": "died"}, "column of their own"),
        ([0, 1] * 100, {"follow_up": "months"}, "no column 'months'"),
    ],
)
def test_what_cannot_be_predicted_is_refused(start, frame, values, options, message):
    with pytest.raises(kmm.KmmError, match=message):
        start(frame.assign(died=values), **options)


def cohort(rng, closing, count=800):
    """Older patients die sooner. Relapses come before death, and follow-up stops at `closing`."""
    age = rng.integers(30, 90, count)
    death = rng.exponential(3000 * np.exp((60 - age) / 30)).round() + 1
    relapse = rng.exponential(3000, count).round() + 1
    end = np.minimum(death, closing)
    return pd.DataFrame(
        {"a": age, "ill": rng.gamma(2, age / 10).round(1), "sex": rng.integers(0, 2, count)}
        | {"u": np.minimum(relapse, end), "v": relapse < end, "w": end, "died": death <= closing}
    )


@pytest.mark.parametrize(("outcome", "time"), [("died", "w"), ("v", "u")])
@pytest.mark.parametrize("seed", range(3))
def test_follow_up_and_other_end_points_are_found_without_names(start, outcome, time, seed):
    started = start(cohort(np.random.default_rng(seed), 2900), outcome)
    assert started.recipe["outcome"]["time"] == time and started.inputs == ["a", "ill", "sex"]
    assert started.labels.horizon in (1096, 1826) and (started.labels.time >= started.labels.horizon).mean() >= 0.3


def test_a_yes_or_no_outcome_gets_no_follow_up_among_its_inputs(start, rng):
    started = start(cohort(rng, 2900), follow_up="none")
    assert started.labels.time is None and started.inputs == ["a", "ill", "sex"]


@pytest.mark.parametrize("name", ["N_Days", "Beobachtungszeit", "días de seguimiento", "随访天数", "w"])
def test_staggered_follow_up_is_found(start, rng, name):
    frame = cohort(rng, rng.integers(1000, 4000, 800)).drop(columns=["u", "v"]).rename(columns={"w": name})
    assert start(frame).recipe["outcome"]["time"] == name


@pytest.mark.parametrize("name", ["age", "days_of_life", "diabetes duration", "years since onset", "time_in_hospital"])
def test_a_baseline_duration_is_no_follow_up(start, rng, name):
    frame = cohort(rng, 2900)
    started = start(frame[["died", "a"]].assign(**{name: frame["ill"]}))
    assert "time" not in started.recipe["outcome"] and name in started.inputs


def test_a_doubtful_follow_up_is_asked_about_and_may_be_an_input(start, rng):
    cells = rng.uniform(1, 900, 800).round()
    frame = pd.DataFrame({"cd4": cells, "died": rng.random(800) < 0.5 - cells / 2000})
    with pytest.raises(kmm.KmmError, match=r"'cd4' .*--follow-up none"):
        start(frame)
    assert start(frame, follow_up="none").inputs == ["cd4"]


def test_rows_without_an_outcome_or_a_time_are_excluded_in_plain_sight(start, rng):
    frame = cohort(rng, 2900).astype(float)
    frame.loc[:2, "died"], frame.loc[3:4, "w"], frame.loc[5, "w"] = np.nan, np.nan, -1
    started = start(frame)
    assert started.recipe["data"]["exclude"] == {"died": [None], "w": [-1, None]}
    assert len(started.labels) == 794 and "6 rows lack" in started.text


def test_all_questions_come_at_once_and_each_has_an_answer(frame, rng, tmp_path, capsys):
    frame.assign(died=frame["died"] + 1, time=rng.integers(1, 400, ROWS)).to_csv(tmp_path / "a.csv", index=False)
    command = ["init", str(tmp_path / "a.csv"), "--outcome", "died"]
    with pytest.raises(SystemExit, match="2"):
        main(command)
    printed = capsys.readouterr()
    assert not printed.out and all(part in printed.err for part in ("--positive", "'time'", "--follow-up none"))
    for answer, time in (("none", None), ("time", "time")):
        main([*command, "--positive", "2", "--follow-up", answer, "--patient", "none"])
        outcome = yaml.safe_load(capsys.readouterr().out)["outcome"]
        assert (outcome["positive"], outcome.get("time")) == (2, time)


@pytest.mark.parametrize("positive", [2, "2.0", "Arm B"])
def test_a_labelled_outcome_takes_its_code_or_its_label(frame, tmp_path, positive):
    labels = {"status": {1: "Arm A", 2: "Arm B"}}
    table = frame.assign(status=frame["died"] + 1.0).drop(columns="died")
    pyreadstat.write_sav(table, tmp_path / "trial.sav", variable_value_labels=labels)
    recipe = kmm.Recipe.from_yaml(kmm.init(tmp_path / "trial.sav", "status", positive=positive))
    assert kmm.cohort(recipe).samples["label"].tolist() == frame["died"].tolist()


@pytest.mark.parametrize(("yes", "no"), [("ja", "nein"), ("1", "alive"), ("yes", "censored"), ("oui", "non")])
def test_an_evident_event_runs_as_written_in_any_language(start, frame, yes, no):
    started = start(frame.assign(died=np.where(frame["died"], yes, no)))
    assert started.labels.event.tolist() == frame["died"].tolist()
