"""A real Dask scheduler and two workers on loopback, which spill all that they can."""

import os
import socket
import subprocess
import sys

import pytest
from distributed import Client

import kmm
from invented_cohorts import finish, start
from kmm.jobs import cluster as on_cluster

SPILLING = {f"DASK_DISTRIBUTED__WORKER__MEMORY__{limit}": "0.000000001" for limit in ("TARGET", "SPILL")}


class Cluster:
    """The workers have a working, temporary and cache folder of their own, which holds nothing of the run's."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self._start("scheduler", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        self.add_worker()
        self.add_worker()
        self.client = Client(scheduler_file=folder / "scheduler.json", set_as_default=False, timeout=300)
        self.client.wait_for_workers(2)
        self.address = self.client.scheduler.address

    def add_worker(self):
        self._start("worker", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "2")

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--scheduler-file", "scheduler.json"]
        own = {"TMPDIR": str(self.folder), "KMM_CACHE": str(self.folder / "cache")}
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            environment = os.environ | SPILLING | own
            self.processes.append(
                subprocess.Popen([*command, *options], cwd=self.folder, env=environment, stdout=log, stderr=log)
            )

    def files_that_name_a_patient(self):
        return [path for path in self.folder.rglob("*") if path.is_file() and b"Private" in path.read_bytes()]


@pytest.fixture(scope="module")
def cluster(place, tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.client.close()
    for process in cluster.processes:
        process.kill()
        process.wait()


def test_a_workers_error_reads_as_it_does_locally_and_enters_no_log(place, alone, cluster, signs):
    (signs / "refuse").touch()
    with pytest.raises(kmm.KmmError) as refused:
        kmm.run(place / "recipe.yaml", out=place / "refused", scheduler=cluster.address)
    assert refused.value.problems == ("signing: one problem.", "signing: another.")
    (signs / "refuse").rename(signs / "crash")
    with pytest.raises(KeyError, match="Private"):
        kmm.run(place / "recipe.yaml", out=place / "refused", scheduler=cluster.address)
    assert not cluster.files_that_name_a_patient()


def test_a_killed_run_resumes_and_a_killed_worker_loses_nothing(place, alone, cluster, signs, same_results):
    arguments = "-m", "kmm", "run", "recipe.yaml", "--plugin", "signing.py", "--out", "far"
    run = start(*arguments, "--scheduler", cluster.address, cwd=place)
    signs.until(lambda: any(place.glob("far/.progress/*/fold-0.state")) or run.poll() is not None)
    run.kill()
    assert run.wait() == -9, run.stderr.read()
    assert signs.pids("fit") <= {process.pid for process in cluster.processes[1:]}

    for state in place.glob("far/.progress/*/*.state"):
        if state.name != "fold-0.state":
            state.unlink()
    (signs / "hang").touch()
    run = start(*arguments, "--scheduler", cluster.address, cwd=place)
    signs.until(lambda: len(signs.pids("hanging")) == 2 or run.poll())
    cluster.processes[1].kill()
    (signs / "hang").unlink()
    finish(run)
    same_results(alone, place / "far")
    assert kmm.Run(place / "far").provenance["resumed_from"] == "fold 0"
    assert not cluster.files_that_name_a_patient()


def test_the_search_for_patients_would_find_a_spilled_result(cluster, signs):
    spilled = cluster.client.submit(str.title, "private " * 9)
    signs.until(cluster.files_that_name_a_patient)
    spilled.release()
    signs.until(lambda: not cluster.files_that_name_a_patient())


def test_a_worker_with_other_code_gets_no_data(place, alone, cluster, signs, monkeypatch):
    monkeypatch.setattr(on_cluster, "code_digest", lambda _: "other")
    with pytest.raises(kmm.KmmError, match="has another kmm"):
        kmm.run(place / "recipe.yaml", out=place / "other", scheduler=cluster.address)
    assert not signs.pids("fit")


def test_an_address_without_a_scheduler_is_named(place, alone, monkeypatch):
    monkeypatch.setattr(on_cluster, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "nonsense://"):
            with pytest.raises(kmm.KmmError, match="No Dask scheduler answers"):
                kmm.run(place / "recipe.yaml", out=place / "other", scheduler=address)
