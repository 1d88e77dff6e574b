"""The executor and the choice of workers, with stand-ins for processes and machines."""

import pickle
import random
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import small_recipe, visits
from kmm.base.snapshots import Snapshots
from kmm.jobs import local, machine
from kmm.jobs.backlog import Backlog, Ticket
from kmm.jobs.executor import Goal, execute
from kmm.jobs.job import Crew, Job, Load, Worker, WorkerLost
from kmm.runs.checking import check
from kmm.runs.training import Training

GB = 10**9


class Frail(Worker):
    def __init__(self, jobs_to_live):
        self.jobs_to_live = jobs_to_live

    def do(self, job):
        if not self.jobs_to_live:
            raise WorkerLost("It died.")
        self.jobs_to_live -= 1
        return job.work(job.saved, {})


class Threads(Crew):
    def __init__(self, *lives):
        self.lives = list(lives)

    def recruit(self, load):
        return Frail(self.lives.pop()) if self.lives else None


def sums(start, saved, done):
    """Three rounds of three jobs, each round from the sum of the one before."""

    def work(value):
        def run(saved, kept):
            time.sleep(random.random() / 500)
            done.append((saved.place, threading.get_ident()))
            return {"value": value}

        return run

    for number in range(3):
        results = yield [Job("", work(start + own), saved.at(f"{number} {own}"), start) for own in range(3)]
        assert [result["value"] for result in results] == [start, start + 1, start + 2]
        start = 3 * start + 3
    return start


@pytest.mark.parametrize("lives", [(), (99,), (0,), (1, 2, 99), (3, 0, 0, 99, 99)])
def test_each_job_is_done_once_whoever_does_it_or_dies(lives, tmp_path):
    done, finished = [], {}
    for _ in range(2):  # the second time, all has been saved
        goals = [
            Goal(
                [sums(start, Snapshots(tmp_path).at(f"plan {start}"), done) for start in starts],
                9,
                lambda results, starts=starts: finished.update(zip(starts, results, strict=True)),
            )
            for starts in ([0, 1], [2])
        ]
        finished.clear()
        execute(goals, Threads(*lives))
        assert finished == {start: 27 * start + 39 for start in range(3)}
        assert len(done) == len(dict(done)) == 27
    assert (len(set(dict(done).values())) > 1) == any(lives)


def test_a_fold_stays_with_the_process_that_prepared_it_until_that_leaves_another_idle():
    backlog = Backlog()
    jobs = {(variant, fold): Job("", print, Snapshots(), fold) for variant in range(3) for fold in range(2)}
    backlog.add(Ticket(rank, 0, job) for rank, job in jobs.items())
    assert [backlog.take(taker).rank for taker in "abbbba"] == [(0, 0), (0, 1), (1, 1), (2, 1), (1, 0), (2, 0)]


@pytest.fixture
def started(monkeypatch):
    """The environments of the workers that were started, on a machine with 8 cores and 64 GB."""
    environments = []
    monkeypatch.setattr(local, "LocalWorker", lambda _, environment: environments.append(environment) or Frail(0))
    monkeypatch.setattr(machine, "cores", lambda: 8)
    monkeypatch.setattr(machine, "free_memory", lambda: 64 * GB)
    monkeypatch.setattr(machine, "own_memory", lambda: GB)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return environments


def recruit_all(load, jobs=None, on_gpus=False):
    crew = local.LocalCrew(bytes, jobs)
    crew.start_seconds, crew.on_gpus = 5, on_gpus
    while crew.recruit(load):
        pass


@pytest.mark.parametrize(
    ("load", "memory", "workers"),
    [
        (Load(5, 0, 0, 0), 1, 0),
        (Load(5, 1, 3, 3), 1, 0),
        (Load(5, 1, 3, 300), 1, 0),  # a busy machine is no reason
        (Load(5, 2, 20, 20), 1, 1),
        (Load(30, 1, 60, 60), 1, 7),
        (Load(30, 1, 240, 60), 1, 1),  # each job keeps four cores busy
        (Load(30, 1, 60, 60), 20, 2),
        (Load(30, 1, 60, 60), 50, 0),
    ],
)
def test_workers_come_only_if_the_work_repays_them_and_there_is_room(started, monkeypatch, load, memory, workers):
    monkeypatch.setattr(machine, "own_memory", lambda: memory * GB)
    recruit_all(load)
    assert len(started) == workers


@pytest.mark.parametrize(("jobs", "gpus"), [(None, ["5", "GPU-a"]), (2, ["5"]), (5, ["5", "GPU-a", "2", "5"])])
def test_each_job_takes_its_own_gpu_and_the_caller_keeps_the_first(started, monkeypatch, jobs, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, 5,GPU-a")
    recruit_all(Load(30, 1, 60, 60), jobs, on_gpus=True)
    assert [environment["CUDA_VISIBLE_DEVICES"] for environment in started] == gpus


@pytest.mark.parametrize(
    ("own", "folder", "files", "cached"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current"), "inactive_file"),
        ("4:memory:/job/step", "memory/job", ("memory.limit_in_bytes", "memory.usage_in_bytes"), "total_inactive_file"),
    ],
)
def test_free_memory_is_that_of_the_tightest_control_group(tmp_path, monkeypatch, own, folder, files, cached):
    (tmp_path / "own").write_text(f"3:cpu:/other\n{own}\n")
    for group, limit in ((tmp_path / folder, "9000"), (tmp_path / folder / "step", "max")):
        group.mkdir(parents=True)
        for name, text in zip((*files, "memory.stat"), (limit, "5000", f"anon 7\n{cached} 1000"), strict=True):
            (group / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert machine.free_memory() == 9000 - 5000 + 1000


def test_a_job_carries_no_other_column_and_no_other_cohorts_vectors(tmp_path):
    data = visits(100).assign(name="Private")
    ready = Training(check(small_recipe(inputs__note=None, learners=["logistic"]), data)).ready()
    store = np.memmap(tmp_path / "vectors", np.float32, "w+", shape=(500, 2))
    store[:] = np.arange(1000).reshape(500, 2)
    rows = np.random.default_rng(0).integers(500, size=100)
    vectors = kmm.Records.of("vectors", pd.DataFrame({"row": rows, "item": 0}), range(100), 100, store)
    pickled = pickle.dumps(replace(ready, cohort=replace(ready.cohort, inputs={**ready.cohort.inputs, "v": vectors})))
    assert b"Private" not in pickled
    sent = pickle.loads(pickled).cohort.inputs["v"]
    assert len(sent.matrix) == len(set(rows))
    assert np.array_equal(sent.matrix[sent.frame["row"]], store[rows])
