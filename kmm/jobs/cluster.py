"""Workers on a Dask cluster. They need not share a file system with the run, and they write no patient data.

Dask may spill whatever a task returns to disk, and logs whatever it raises. So a task does neither: it leaves its
answer in the worker's memory, from where the run collects it.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from kmm.base.code import code_digest
from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.jobs import remote
from kmm.jobs.job import Crew, Job, Load, Worker, WorkerLost

_SECONDS_TO_CONNECT = 15
_SAME_KMM = "Install the same version of kmm for the scheduler and all workers."
# The answers that wait to be collected, by their run's setup and their task.
_answers: dict[bytes, dict[str, bytes]] = {}


@dataclass(frozen=True)
class _Task:
    """Its name and its `repr`, which Dask shows, say nothing of the data."""

    setup: bytes = field(repr=False)
    request: bytes = field(repr=False)
    key: str = field(default_factory=lambda: f"kmm-{uuid.uuid4().hex}")

    def __call__(self) -> str:
        from distributed import get_worker

        answered = remote.answer(self.setup, self.request)
        own = _answers.get(self.setup, {})
        _answers.clear()  # a run that has not collected by now was killed
        own[self.key], _answers[self.setup] = answered, own
        return get_worker().address


def _collect(key: str) -> bytes | None:
    return next((own.pop(key) for own in list(_answers.values()) if key in own), None)


def _forget(setup: bytes) -> None:
    _answers.pop(setup, None)
    remote.forget()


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
        if not find_spec("distributed"):
            raise KmmError('A scheduler needs Dask, which is not installed. Install it: pip install ".[dask]".')
        import dask
        from distributed import Client

        self._setup, self._address, self._jobs = setup, address, jobs
        self._recruited: set[str] = set()
        self._call: Any = None
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise KmmError(
                f"No Dask scheduler answers at {address}. Give the address that it printed, as in tcp://HOST:8786."
            ) from error
        self._open = ExitStack()
        self._open.callback(self._close)
        # A job brings its data, of which Dask would warn.
        self._open.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))

    def recruit(self, load: Load) -> Worker | None:
        if len(self._recruited) == self._jobs:
            return None
        with self._on_cluster():
            present = self._client.nthreads()
            if not present and self._call is None:
                log.warning("The cluster at %s has no worker yet. The run waits for one.", self._address)
                self._call = self._client.submit(int, pure=False)  # an adaptive cluster starts none without a task
        for address in sorted(present.keys() - self._recruited):
            self._recruited.add(address)
            return _ClusterWorker(self, address)
        return None

    def dismiss(self) -> None:
        self._open.close()

    def check(self, address: str) -> None:
        """Refuse a worker with other code, before it gets any data."""
        with self._on_cluster():
            theirs = self._submit(_own_code, address, pure=False)
        if theirs != _own_code():
            raise KmmError(f"The worker {address} has another kmm than this process. {_SAME_KMM}")

    def answer(self, job: Job, address: str) -> bytes:
        """Have this worker do the job. Should it die meanwhile, Dask gives the job to another."""
        from distributed import KilledWorker

        task, answered = _Task(self._setup(), remote.request_for(job, shares_folder=False)), None
        with self._on_cluster():
            if address in self._client.nthreads():
                try:
                    holder = self._submit(task, address, key=task.key)
                except KilledWorker:
                    raise KmmError(f"Every worker that took up {job.title} died. Give them more memory.") from None
                answered = self._client.run(_collect, task.key, workers=[holder], on_error="ignore").get(holder)
        if answered is None:
            self._recruited.discard(address)
            raise WorkerLost(f"The worker {address} has left the cluster.")
        return answered

    def _submit(self, task: Callable[[], str], address: str, **options: Any) -> str:
        return self._client.submit(task, workers=[address], allow_other_workers=True, **options).result()

    @contextmanager
    def _on_cluster(self) -> Iterator[None]:
        try:
            yield
        except KmmError:
            raise
        except Exception as error:
            raise KmmError(
                f"The cluster at {self._address} failed with {type(error).__name__}. If it is still there, its log "
                f"says why. {_SAME_KMM} The same command goes on from where the run stopped."
            ) from error

    def _close(self) -> None:
        if self._recruited and self._client.status == "running":
            with suppress(Exception):
                self._client.run(_forget, self._setup(), on_error="ignore")
        self._client.close()


class _ClusterWorker(Worker):
    def __init__(self, crew: ClusterCrew, address: str) -> None:
        self._crew, self._address, self._checked = crew, address, False

    def do(self, job: Job) -> Any:
        if not self._checked:
            self._crew.check(self._address)
            self._checked = True
        return remote.result_of(job, self._crew.answer(job, self._address))
