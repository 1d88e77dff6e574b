"""Workers on this machine, beside the calling process, which works too.

Each is a new interpreter that never imports the user's script, so that needs no `__main__` guard. It has the same
cores as the caller, and therefore as many threads: their number can change the last bits of a sum.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from kmm.base.errors import KmmError
from kmm.jobs import machine
from kmm.jobs.job import Crew, Job, Load, Worker, WorkerLost
from kmm.jobs.plugins import PluginStranded
from kmm.jobs.remote import request_for, result_of

# Threads that wait for work would otherwise spin, on cores that other jobs need.
_SHARING_CORES = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}
# A worker is started unasked only for work of this many times what starting it costs.
_REPAYMENT = 8
# A job's memory is measured before it has reached its peak.
_MEMORY_MARGIN = 1.5


class LocalWorker(Worker):
    """Pipes carry the jobs, so the data pass through no file and no port."""

    def __init__(self, setup: bytes, environment: Mapping[str, str]) -> None:
        paths = {"PYTHONPATH": os.pathsep.join(path or os.curdir for path in map(str, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kmm.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_SHARING_CORES, **os.environ, **paths, **environment},
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        with suppress(OSError):  # its first job will find that it has ended
            self._send(setup)

    def do(self, job: Job) -> Any:
        """A job that fails for no mistake of the user's is left to the caller, where an error has its traceback."""
        try:
            self._send(request_for(job, shares_folder=True))
            return result_of(job, pickle.load(self._answers))
        except PluginStranded as error:
            self.stop()
            raise WorkerLost(str(error)) from None
        except KmmError:
            raise
        except Exception as error:
            self.stop()
            ended = isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError)
            cause = "was stopped, perhaps for lack of memory" if ended else f"failed with {type(error).__name__}"
            raise WorkerLost(f"A worker {cause} ({job.title}).") from error

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._requests, self._answers):
            with suppress(OSError):
                pipe.close()

    def _send(self, message: bytes) -> None:
        pickle.dump(message, self._requests)
        self._requests.flush()


class LocalCrew(Crew):
    """Starts workers as jobs wait for them. One that is lost is not replaced, since memory may have run out.

    Args:
        setup: Returns the pickled `Setup`.
        jobs: How many processes may work, the caller among them. With `None`, as many as are worthwhile.

    Attributes:
        start_seconds: The CPU time that a worker needs before its first job.
        on_gpus: Whether the jobs train on a GPU. Unasked, each GPU then gets one job.
    """

    start_seconds = 2.0
    on_gpus = False

    def __init__(self, setup: Callable[[], bytes], jobs: int | None) -> None:
        self._setup, self._jobs = setup, jobs
        self._workers: list[LocalWorker] = []
        self._recruited = 0

    def start_worker(self) -> None:
        """Workers take the GPUs in turn, after the caller, which has the first."""
        gpus, number = machine.gpus(), len(self._workers) + 1
        own = {"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)]} if gpus else {}
        self._workers.append(LocalWorker(self._setup(), own))

    def recruit(self, load: Load) -> Worker | None:
        if self._recruited + 1 >= (self._jobs or self._worthwhile(load)):
            return None
        if self._recruited == len(self._workers):
            self.start_worker()
        self._recruited += 1
        return self._workers[self._recruited - 1]

    def dismiss(self) -> None:
        while self._workers:
            self._workers.pop().stop()

    def _worthwhile(self, load: Load) -> int:
        """How many processes the work that is left repays, and the machine has room for."""
        work_left = load.left * load.cpu_seconds / max(load.begun, 1)
        repaid = 1 + int(work_left / (_REPAYMENT * self.start_seconds))
        if repaid == 1:
            return 1
        busy_cores = max(1, load.cpu_seconds / load.seconds)
        room = len(machine.gpus()) if self.on_gpus else round(machine.cores() / busy_cores)
        return min(repaid, room, 1 + int(self._free_memory / (_MEMORY_MARGIN * machine.own_memory())))

    @cached_property
    def _free_memory(self) -> int:
        """As it was before the first worker started."""
        return machine.free_memory()
