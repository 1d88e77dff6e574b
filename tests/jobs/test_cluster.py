"""A real Dask scheduler and two workers on loopback, which spill all that they can."""

import os
import socket
import subprocess
import sys

import psutil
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
        self._start("scheduler", "--port", "0")
        for _ in range(2):
            self._start("worker", "--no-nanny", "--nthreads", "2")
        self.client = Client(scheduler_file=folder / "scheduler.json", set_as_default=False, timeout=300)
        self.client.wait_for_workers(2)
        self.address = self.client.scheduler.address

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--scheduler-file", "scheduler.json"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        own = {"TMPDIR": str(self.folder), "KMM_CACHE": str(self.folder / "cache")}
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            environment = os.environ | SPILLING | own
            self.processes.append(
                subprocess.Popen([*command, *options], cwd=self.folder, env=environment, stdout=log, stderr=log)
            )

    def at_work(self):
        """The processes that the workers keep for runs."""
        workers = [psutil.Process(process.pid) for process in self.processes[1:] if process.poll() is None]
        return {child.pid for worker in workers for child in worker.children()}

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
        kmm.run(place / "recipe.yaml", out=place / "refused", scheduler=cluster.address, jobs=1)
    assert refused.value.problems == ("signing: one problem.", "signing: another.")
    (signs / "refuse").rename(signs / "crash")
    with pytest.raises(KeyError, match="Private"):
        kmm.run(place / "recipe.yaml", out=place / "refused", scheduler=cluster.address, jobs=1)
    assert not cluster.files_that_name_a_patient()


def test_a_killed_run_resumes_and_a_killed_worker_loses_nothing(place, alone, cluster, signs, same_results):
    arguments = "-m", "kmm", "run", "recipe.yaml", "--plugin", "signing.py", "--out", "far"
    (signs / "hang-final").touch()  # the final model
    run = start(*arguments, "--scheduler", cluster.address, cwd=place)
    signs.until(lambda: signs.pids("hanging") or run.poll() is not None)
    signs.until(lambda: len(list(place.glob("far/.progress/*/fold-?.state"))) == 3)
    assert signs.pids("fit") == cluster.at_work() and len(signs.pids("fit")) == 2
    run.kill()
    signs.until(lambda: not cluster.at_work())

    signs.clear()
    (signs / "hang-final").touch()
    run = start(*arguments, "--scheduler", cluster.address, cwd=place)
    signs.until(lambda: signs.pids("hanging") or run.poll() is not None)
    psutil.Process(*signs.pids("hanging")).parent().kill()
    (signs / "hang-final").unlink()
    assert "was stopped (small: final model" in finish(run)[1]
    signs.until(lambda: not cluster.at_work())
    same_results(alone, place / "far")
    assert kmm.Run(place / "far").provenance["resumed_from"] == "fold 2"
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
