"""The jobs that are waiting, and who gets which."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from kmm.jobs.job import Job


class Ticket(NamedTuple):
    """A job, its plan's rank, and its position among the jobs that the plan asked for at once."""

    rank: tuple[int, int]
    position: int
    job: Job


class Backlog:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._tickets: list[Ticket] = []
        self._takers: dict[Hashable, set[object]] = defaultdict(set)
        self._changed, self._closed, self._idle = threading.Condition(), False, 0

    def __len__(self) -> int:
        return len(self._tickets)

    def add(self, tickets: Iterable[Ticket]) -> None:
        with self._changed:
            self._tickets = sorted([*self._tickets, *tickets], key=lambda ticket: (ticket.rank, ticket.position))
            self._changed.notify_all()

    def take(self, taker: object, wait: bool = False) -> Ticket | None:
        """Return the first job whose kin is the taker's or nobody's, or else the first of all. Once closed, `None`."""
        with self._changed:
            if wait:
                self._idle += 1
                self._changed.wait_for(lambda: self._tickets or self._closed)
                self._idle -= 1
            if self._closed or not self._tickets:
                return None
            ticket = min(self._tickets, key=lambda ticket: self._is_anothers(ticket.job, taker))
            self._tickets.remove(ticket)
            self._takers[ticket.job.kin].add(taker)
            return ticket

    def wants_workers(self) -> bool:
        """Whether more jobs than workers are waiting."""
        with self._changed:
            return len(self._tickets) > self._idle

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _is_anothers(self, job: Job, taker: object) -> bool:
        return bool(self._takers[job.kin]) and taker not in self._takers[job.kin]
