"""Workers on this machine, beside the calling process, which works too."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from kmm.base.errors import KmmError
from kmm.jobs import machine
from kmm.jobs.job import Crew, Job, Load, Worker, WorkerLost
from kmm.jobs.plugins import PluginStranded
from kmm.jobs.remote import WorkerProcess, request_for, result_of

# A worker is started unasked only for work of this many times what starting it costs.
_REPAYMENT = 8
# A job's memory is measured before it has reached its peak.
_MEMORY_MARGIN = 1.5


class LocalWorker(WorkerProcess, Worker):
    """A job that fails for no mistake of the user's is left to the caller, where an error has its traceback."""

    def do(self, job: Job) -> Any:
        try:
            if (reply := self.ask(request_for(job, shares_folder=True))) is not None:
                return result_of(job, reply)
            cause = f"A worker was stopped, perhaps for lack of memory ({job.title})."
        except PluginStranded as error:
            cause = str(error)
        except KmmError:
            raise
        except Exception as error:
            cause = f"A worker failed with {type(error).__name__} ({job.title})."
        self.stop()
        raise WorkerLost(cause)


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
