"""A unit of work, and those who can do one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kmm.base.snapshots import Snapshots
from kmm.base.state import State

# What a process keeps from one of a run's jobs for the next. It may only save time, and never change a result.
Kept = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Job:
    """Work whose result follows from its arguments alone, so that any process may do it, and do it again.

    Attributes:
        title: What the log says when it starts.
        work: Takes the place for its progress and what the process has kept. It must be picklable.
        saved: Where its result is kept. A job whose result is there already is not done.
        kin: Jobs of one kin can use each other's work, so they go to one process where that leaves none idle.
        receive: Turns what `work` returned into the result. It is called in the process that asked for the job.
    """

    title: str
    work: Callable[[Snapshots, Kept], Any]
    saved: Snapshots
    kin: Hashable = None
    receive: Callable[[Any], State] = dict


Result = TypeVar("Result")
# Yields jobs that may run at once, is sent their results in the same order, and so on until it returns.
Plan = Generator[list[Job], list[State], Result]


class WorkerLost(Exception):
    """A worker can do no more. Its job is given to another."""


class Worker(ABC):
    """Another process, which does one job at a time."""

    @abstractmethod
    def do(self, job: Job) -> Any:
        """Return what the job's work returns, or raise its error, or `WorkerLost`."""


class Load(NamedTuple):
    """How a run stands.

    Attributes:
        left: How many jobs have not started, with those that are yet to be planned.
        begun: How many jobs this process has begun itself.
        cpu_seconds, seconds: The time that it has spent on those.
    """

    left: int
    begun: int
    cpu_seconds: float
    seconds: float


class Crew:
    """Where workers come from. This one has none, which leaves all jobs to the calling process."""

    caller_works = True

    def recruit(self, load: Load) -> Worker | None:
        """Return one more worker, if one is to be had. It is called again and again while a job is waiting."""
        return None

    def dismiss(self) -> None:
        """Stop all workers at once. Whoever waits for one of them gets an error."""
