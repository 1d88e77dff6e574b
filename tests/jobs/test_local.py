"""Real worker processes on this machine."""

import os
import threading

import psutil
import pytest

import kmm
from invented_cohorts import finish, small_recipe, start, visits

RUN = ("-m", "kmm", "run", "recipe.yaml", "--plugin", "signing.py")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_leaves_no_worker_and_a_killed_worker_loses_nothing(place, alone, signs, same_results):
    (signs / "hang").touch()
    run = start(*RUN, "--out", "cut", "--jobs", 2, cwd=place)
    signs.until(lambda: len(signs.pids("hanging")) == 2 or run.poll())
    [worker] = signs.pids("hanging") - {run.pid}
    run.kill()
    run.communicate()
    signs.until(lambda: has_ended(worker))

    run = start(*RUN, "--out", "cut", "--jobs", 2, cwd=place)
    signs.until(lambda: len(signs.pids("hanging")) == 4 or run.poll())
    [child] = psutil.Process(run.pid).children()
    child.kill()
    (signs / "hang").unlink()
    assert "A worker was stopped" in finish(run)[1]
    same_results(alone, place / "cut")


def test_a_script_without_a_guard_spreads_a_tuned_study_with_its_own_plugin(place, signs, same_results):
    script = """
tune = {"trials": 2, "space": {"learners.signing.way": ["plain", "splines"]}}
recipe = kmm.Recipe.load("recipe.yaml").override({
    "evaluate": {"holdout": 0.3, "repeats": 2},
    "variants": {"tuned": {"tune": tune}, "plain": {}},
})
print("started")
for jobs in (1, 2):
    kmm.run(recipe, out=f"study-{jobs}", jobs=jobs)
"""
    (place / "script.py").write_text((place / "signing.py").read_text() + script)
    out, err = finish(start("script.py", cwd=place))
    assert (out.count("started"), len(signs.pids("fit")), "worker" in err) == (1, 2, False)
    for variant in ("tuned", "plain"):
        same_results(place / "study-1" / variant, place / "study-2" / variant)


def test_a_plugin_that_cannot_be_sent_stays_with_the_caller(place, tmp_path, caplog):
    from kmm_baselines import Logistic

    lock = threading.Lock()

    @kmm.register("locked")
    class Locked(Logistic):
        def fit(self, *arguments):
            with lock:
                return super().fit(*arguments)

    recipe = kmm.Recipe.load(place / "recipe.yaml").override({"learners": ["locked"]})
    assert len(kmm.run(recipe, out=tmp_path, jobs=2).predictions) == 200
    assert "'locked' cannot be sent to a worker" in caplog.text


def test_a_network_is_the_same_from_a_worker(tmp_path, same_results, caplog):
    @kmm.register("twice_over")
    class Doubling(kmm.Encoder):
        def call(self, tokens, mask):
            return tokens * 2, mask

    recipe = small_recipe(inputs__clinical__encode=["twice_over"], train__epochs=2, evaluate={"folds": 2})
    for jobs in (1, 2):
        kmm.run(recipe, visits(200), tmp_path / f"{jobs}", jobs=jobs, tensorboard=tmp_path / f"logs-{jobs}")
    same_results(tmp_path / "1", tmp_path / "2")
    assert "worker" not in caplog.text
    writers = {path.name.split(".")[-2] for path in (tmp_path / "logs-2").rglob("events*")}
    assert len(writers) == 2 and str(os.getpid()) in writers
    assert all(map(has_ended, map(int, writers - {str(os.getpid())})))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"jobs": 0}, "whole number from 1"),
        ({"jobs": "2"}, "whole number from 1"),
        ({"scheduler": ""}, "should be an address"),
        ({"jobs": 2, "callbacks": [object()]}, "Callbacks live in this process.*--jobs"),
        ({"scheduler": "tcp://127.0.0.1:1", "devices": 2}, "--devices.*--scheduler"),
    ],
)
def test_what_cannot_be_spread_is_refused(options, cause):
    with pytest.raises(kmm.KmmError, match=cause):
        kmm.run(small_recipe(), visits(), **options)
