"""The one executor. It follows plans in the calling thread, and gives each worker a thread that feeds it jobs."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from kmm.base.state import State
from kmm.base.terminal import log, progress, without_bars
from kmm.jobs.backlog import Backlog, Ticket
from kmm.jobs.job import Crew, Kept, Load, Plan, Result, Worker, WorkerLost

_SECONDS_BETWEEN_RECRUITING = 0.5


class Goal(NamedTuple):
    """Plans that may run at once, the most jobs that each makes, and what to call with all that they return."""

    plans: Sequence[Plan[Any]]
    jobs: int
    finish: Callable[[list[Any]], None]


def execute(goals: Sequence[Goal], crew: Crew | None = None) -> None:
    """Do the goals' jobs, the earlier ones first, and finish each goal as soon as it can be. The crew is dismissed."""
    _Executor(goals, crew or Crew()).run()


def carry_out(plan: Plan[Result], jobs: int = 1) -> Result:
    """Do a plan's jobs, at most so many, in this process, and return what it returns."""
    results: list[Result] = []
    execute([Goal([plan], jobs, results.extend)])
    return results[0]


@dataclass
class _Effort:
    """The time that this process has spent on jobs, which another thread may read in the middle of one."""

    begun: int = 0
    spent: tuple[float, float] = (0, 0)
    since: tuple[float, float] | None = None

    def begin(self) -> None:
        self.begun, self.since = self.begun + 1, (time.process_time(), time.perf_counter())

    def end(self) -> None:
        self.since, self.spent = None, self.so_far()

    def so_far(self) -> tuple[float, float]:
        (cpu, clock), since = self.spent, self.since
        return (cpu + time.process_time() - since[0], clock + time.perf_counter() - since[1]) if since else (cpu, clock)


class _Executor:
    """A plan is known by its rank: the number of its goal, and its own among that goal's."""

    def __init__(self, goals: Sequence[Goal], crew: Crew) -> None:
        self._goals, self._crew = goals, crew
        self._backlog, self._effort = Backlog(), _Effort()
        self._kept: Kept = {}
        self._rounds: dict[tuple[int, int], list[State | None]] = {}
        self._returned: list[dict[int, Any]] = [{} for _ in goals]
        # From the other threads: a finished job, an error, or `None` to have the backlog looked at again.
        self._news: SimpleQueue[tuple[Ticket, State] | BaseException | None] = SimpleQueue()
        self._feeders: list[threading.Thread] = []
        self._recruiting, self._over = threading.Lock(), threading.Event()
        self._unplanned = {(at, own): goal.jobs for at, goal in enumerate(goals) for own in range(len(goal.plans))}
        total = sum(self._unplanned.values())
        with without_bars(total < 2):
            self._bar = progress(None, "fits", total, "fit")

    def run(self) -> None:
        recruiter = threading.Thread(target=self._keep_recruiting, daemon=True)
        try:
            for rank in self._unplanned:
                self._advance(rank, None)
            recruiter.start()
            while self._rounds:
                self._step()
        finally:
            self._over.set()
            self._backlog.close()
            with self._recruiting:
                self._crew.dismiss()
            for feeder in self._feeders:  # so that none writes a snapshot once the folder is free
                feeder.join()
            self._bar.close()

    def _step(self) -> None:
        """Take in one piece of news or, if there is none, do a job."""
        ticket = self._backlog.take(self) if self._crew.caller_works and self._news.empty() else None
        if ticket is not None:
            self._recruit()
            self._effort.begin()
            with without_bars(bool(self._feeders)):
                self._do(ticket, partial(ticket.job.work, ticket.job.saved, self._kept))
            self._effort.end()
        elif isinstance(news := self._news.get(), BaseException):
            raise news
        elif news is not None:
            ticket, result = news
            results = self._rounds[ticket.rank]
            results[ticket.position] = result
            if None not in results:
                self._advance(ticket.rank, results)

    def _advance(self, rank: tuple[int, int], results: Any) -> None:
        """Send a plan its results, until it asks for a job that has not been done before."""
        goal, returned = self._goals[rank[0]], self._returned[rank[0]]
        self._rounds.pop(rank, None)
        try:
            while None not in (results or ()):
                jobs = goal.plans[rank[1]].send(results)
                results = [job.saved.read() for job in jobs]
                self._unplanned[rank] -= len(jobs)
                self._bar.update(len(jobs) - results.count(None))
        except StopIteration as end:
            returned[rank[1]] = end.value
            self._bar.update(max(self._unplanned[rank], 0))
            self._unplanned[rank] = 0
        else:
            self._rounds[rank] = results
            self._backlog.add([Ticket(rank, at, job) for at, job in enumerate(jobs) if results[at] is None])
        if len(returned) == len(goal.plans):
            goal.finish([returned.pop(own) for own in range(len(goal.plans))])

    def _do(self, ticket: Ticket, work: Callable[[], Any]) -> None:
        self._say(logging.INFO, ticket.job.title)
        result = ticket.job.receive(work())
        ticket.job.saved.write(result)
        self._bar.update()
        self._news.put((ticket, result))

    def _say(self, level: int, line: str) -> None:
        if log.isEnabledFor(level):
            with self._bar.external_write_mode():
                log.log(level, "%s", line)

    def _keep_recruiting(self) -> None:
        """The calling thread may be hours in one job."""
        try:
            while not self._over.wait(_SECONDS_BETWEEN_RECRUITING):
                self._recruit()
        except Exception as error:
            self._news.put(error)

    def _recruit(self) -> None:
        with self._recruiting:
            while self._backlog.wants_workers() and not self._over.is_set():
                left = len(self._backlog) + sum(self._unplanned.values())
                worker = self._crew.recruit(Load(left, self._effort.begun, *self._effort.so_far()))
                if worker is None:
                    return
                feeder = threading.Thread(target=self._feed, args=(worker, self._backlog.take(worker)), daemon=True)
                self._feeders.append(feeder)
                feeder.start()

    def _feed(self, worker: Worker, ticket: Ticket | None) -> None:
        try:
            while ticket := ticket or self._backlog.take(worker, wait=True):
                self._do(ticket, partial(worker.do, ticket.job))
                ticket = None
        except WorkerLost as lost:
            assert ticket is not None
            if not self._over.is_set():
                self._say(logging.WARNING, f"{lost} The run goes on without that worker.")
                self._backlog.add([ticket])
                self._news.put(None)
        except BaseException as error:
            self._news.put(error)
