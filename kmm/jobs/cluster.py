"""Workers on a Dask cluster. They need not share a file system with the run, and they write no patient data.

Each Dask worker keeps a process for the run. In the worker itself, Dask's threads would draw on the random generator
from which Keras takes its seeds, and the data and the backend's memory would outlast the run.

Dask may spill whatever a task returns to disk, and logs whatever it raises. So a task does neither: it leaves its
reply in the worker's memory, from where the run collects it.
"""

from __future__ import annotations

import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, get_worker

from kmm.base.code import code_digest
from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.jobs.job import Crew, Job, Load, Worker, WorkerLost
from kmm.jobs.remote import WorkerProcess, request_for, result_of

_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_LOOKS = 0.5
_MOST_DEATHS = 3
_SAME_KMM = "The scheduler and all workers need the same version of kmm as this process."
# On a worker, by their lease.
_processes: dict[str, WorkerProcess] = {}
_replies: dict[str, bytes | None] = {}


@dataclass(frozen=True)
class _Task:
    """Its `repr`, which Dask may show, holds no data.

    Attributes:
        lease: The key of a small result that the run holds on the worker. Dask drops it when the run ends or is killed.
    """

    lease: str
    setup: bytes = field(repr=False)
    request: bytes = field(repr=False)

    def __call__(self) -> None:
        if self.lease not in _processes:
            _processes[self.lease] = WorkerProcess(self.setup, {})
            threading.Thread(target=_stop_with_lease, args=(self.lease, get_worker()), daemon=True).start()
        _replies[self.lease] = _processes[self.lease].ask(self.request)


def _stop_with_lease(lease: str, worker: Any) -> None:
    while lease in worker.data:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    _processes.pop(lease).stop()
    _collect(lease)


def _collect(lease: str) -> bytes | None:
    return _replies.pop(lease, None)


def _own_code() -> str:
    return code_digest([_own_code])


class ClusterCrew(Crew):
    """Each of the cluster's workers does one job at a time, and may join or leave during the run.

    Args:
        setup: Returns the pickled `Setup`.
        address: The scheduler's.
        jobs: The most workers to use at once, or `None` for all.
    """

    caller_works = False

    def __init__(self, setup: Callable[[], bytes], address: str, jobs: int | None) -> None:
        self.setup, self._address, self._jobs = setup, address, jobs
        self._recruited: set[str] = set()
        self._deaths: Counter[str] = Counter()
        self._demand: Future | None = None
        try:
            self.client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise KmmError(
                f"No Dask scheduler answers at {address}. Give the address that it printed, as in tcp://HOST:8786."
            ) from error
        self._open = ExitStack()
        self._open.callback(self.client.close)
        # A job brings its data, of which Dask would warn.
        self._open.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))

    def recruit(self, load: Load) -> Worker | None:
        if len(self._recruited) == self._jobs:
            return None
        with self.explaining_failures():
            present = self.client.nthreads()
            if not present and (self._demand is None or self._demand.done()):
                log.warning("The cluster at %s has no worker. The run waits for one.", self._address)
                self._demand = self.client.submit(int, pure=False)  # an adaptive cluster starts none without a task
        if (address := min(present.keys() - self._recruited, default=None)) is None:
            return None
        self._recruited.add(address)
        return _ClusterWorker(self, address)

    def dismiss(self) -> None:
        self._open.close()

    def lose(self, address: str, job: Job | None) -> Exception:
        """Return the error for a worker that ended, in a job or idle. If it is still there, it is recruited anew."""
        self._recruited.discard(address)
        if job is None:
            return WorkerLost(f"The worker {address} has left the cluster.")
        self._deaths[job.title] += 1
        if self._deaths[job.title] < _MOST_DEATHS:
            return WorkerLost(f"The worker {address} was stopped ({job.title}).")
        return KmmError(f"{_MOST_DEATHS} workers were stopped in one job ({job.title}). Give them more memory or time.")

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except KmmError:
            raise
        except Exception as error:
            cause = f"Its log says why. {_SAME_KMM}" if self.client.status == "running" else "Its scheduler is gone."
            raise KmmError(
                f"The cluster at {self._address} failed with {type(error).__name__}. {cause} The same command goes on "
                "from where the run stopped."
            ) from error


class _ClusterWorker(Worker):
    def __init__(self, crew: ClusterCrew, address: str) -> None:
        self._crew, self._client, self._address = crew, crew.client, address
        self._lease: Future | None = None

    def do(self, job: Job) -> Any:
        with self._crew.explaining_failures():
            is_there = self._address in self._client.nthreads()
        if not is_there:
            raise self._crew.lose(self._address, None)
        request, reply = request_for(job, shares_folder=False), None
        with self._crew.explaining_failures(), suppress(WorkerLost, KilledWorker):
            self._lease = self._lease or self._new_lease()
            self._finished(_Task(str(self._lease.key), self._crew.setup(), request))
            replies = self._client.run(_collect, self._lease.key, workers=[self._address], on_error="ignore")
            reply = replies.get(self._address)
        if reply is None:
            self._lease = None
            raise self._crew.lose(self._address, job)
        return result_of(job, reply)

    def _new_lease(self) -> Future:
        """A worker with other code is refused before it gets any data."""
        lease = self._finished(_own_code)
        if lease.result(_SECONDS_TO_CONNECT) != _own_code():
            raise KmmError(f"The worker {self._address} has another kmm. {_SAME_KMM}")
        return lease

    def _finished(self, task: Callable[[], Any]) -> Future:
        """Run a task on this worker. Dask would wait for ever for one that has left."""
        future = self._client.submit(task, key=f"kmm-{uuid.uuid4().hex}", workers=[self._address])
        while self._address in self._client.nthreads():
            with suppress(TimeoutError):
                if error := future.exception(_SECONDS_BETWEEN_LOOKS):
                    raise error
                return future
        future.cancel()
        raise WorkerLost
