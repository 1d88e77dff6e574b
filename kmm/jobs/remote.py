"""What passes between a run and a worker, and what the worker does with it. It all stays in memory."""

from __future__ import annotations

import logging
import pickle
import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kmm.base.terminal import log, without_bars
from kmm.jobs.job import Job, Kept
from kmm.jobs.plugins import Plugins, dumps

# A Dask worker may have many threads, but a job keeps compiled networks that only one can train at a time.
_ONE_AT_A_TIME = threading.Lock()
# The setup of the run that this process last worked for, and what it keeps for that run.
_kept: dict[bytes, Kept] = {}


@dataclass(frozen=True)
class Setup:
    """How a worker becomes like the calling process.

    Attributes:
        prepare: Is called before the plugins are loaded.
        context: Returns the context of each job.
        run: Tells this run from any other with the same setup.
    """

    prepare: Callable[[], None]
    plugins: Plugins
    context: Callable[[], AbstractContextManager[Any]]
    run: str = field(default_factory=lambda: uuid.uuid4().hex)


def set_up(pickled: bytes) -> tuple[AbstractContextManager[Any], Kept]:
    """Return a job's context, and what this process keeps for the run. What it kept for any other is dropped."""
    setup, kept = pickle.loads(pickled), _kept.get(pickled)
    if kept is None:
        forget()
        setup.prepare()
        setup.plugins.install()
        kept = _kept[pickled] = {}
    return setup.context(), kept


def forget() -> None:
    _kept.clear()


class _Answer(NamedTuple):
    """What a job's work returned or raised, the places at which it took up saved progress, and its warnings."""

    value: Any
    error: Exception | None
    resumed: list[str]
    warnings: list[str]


def request_for(job: Job, shares_folder: bool) -> bytes:
    """Only a worker that shares the run's folder keeps progress within a job."""
    saved = replace(job.saved, folder=job.saved.folder if shares_folder else None, resumed=[])
    return dumps((job.work, saved))


def answer(setup: bytes, request: bytes) -> bytes:
    """Do a job in a worker. This raises nothing, so that no error, which may quote the data, enters a log there."""
    warnings: list[str] = []

    def divert(record: logging.LogRecord) -> bool:
        if record.thread == worker and record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return record.thread != worker

    worker = threading.get_ident()
    with _ONE_AT_A_TIME, without_bars():
        log.addFilter(divert)
        try:
            context, kept = set_up(setup)
            work, saved = pickle.loads(request)
            with context:
                return dumps(_Answer(work(saved, kept), None, saved.resumed, warnings))
        except Exception as error:
            return dumps(_Answer(None, _portable(error), [], warnings))
        finally:
            log.removeFilter(divert)


def result_of(job: Job, answered: bytes) -> Any:
    """Behave as the job's work did in the worker."""
    value, error, resumed, warnings = pickle.loads(answered)
    job.saved.resumed.extend(resumed)
    for warning in warnings:
        log.warning("%s", warning)
    if error is not None:
        raise error
    return value


def _portable(error: Exception) -> Exception:
    """The error or, if it cannot be pickled, its words; with a note of where it was raised."""
    place = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"It was raised in a worker:\n{place}")
    return error
