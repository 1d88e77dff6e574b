"""A worker's process as its starter sees it, and what passes between the two. Nothing passes through a file.

The process is a new interpreter that never imports the user's script, so that needs no `__main__` guard. It has its
starter's cores, and therefore as many threads: their number can change the last bits of a sum.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from kmm.base.terminal import log
from kmm.jobs.job import Job
from kmm.jobs.plugins import Plugins, dumps

# Threads that wait for work would otherwise spin, on cores that other jobs need.
_SHARING_CORES = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}


class Setup(NamedTuple):
    """How a worker becomes like the calling process.

    Attributes:
        prepare: Is called before the plugins are loaded.
        context: Loads what the jobs need, and returns the context of them all.
    """

    prepare: Callable[[], None]
    plugins: Plugins
    context: Callable[[], AbstractContextManager[Any]]


class Reply(NamedTuple):
    """What a job's work returned or raised, the places at which it took up saved progress, and its warnings."""

    value: Any
    error: Exception | None
    resumed: list[str]
    warnings: list[str]


class WorkerProcess:
    """Runs `kmm.jobs.worker`, for one run, with that run's pickled `Setup`."""

    def __init__(self, setup: bytes, environment: Mapping[str, str]) -> None:
        paths = {"PYTHONPATH": os.pathsep.join(path or os.curdir for path in map(str, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kmm.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_SHARING_CORES, **os.environ, **paths, **environment},
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        with suppress(OSError):  # its first job will find that it has ended
            self._send(setup)

    def ask(self, request: bytes) -> bytes | None:
        """Return the pickled `Reply`, or `None` if the process has ended."""
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            self._send(request)
            return pickle.load(self._replies)
        return None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()

    def _send(self, message: bytes) -> None:
        pickle.dump(message, self._requests)
        self._requests.flush()


def request_for(job: Job, shares_folder: bool) -> bytes:
    """Only a worker that shares the run's folder keeps progress within a job."""
    saved = replace(job.saved, folder=job.saved.folder if shares_folder else None, resumed=[])
    return dumps((job.work, saved))


def result_of(job: Job, reply: bytes) -> Any:
    """Behave as the job's work did in the worker."""
    value, error, resumed, warnings = pickle.loads(reply)
    job.saved.resumed.extend(resumed)
    for warning in warnings:
        log.warning("%s", warning)
    if error is not None:
        raise error
    return value
