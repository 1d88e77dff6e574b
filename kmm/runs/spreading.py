"""From a run's options to the workers that do its jobs. Nothing heavy is imported, so that one can start at once."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

from kmm.base.errors import KmmError
from kmm.jobs.job import Crew
from kmm.jobs.local import LocalCrew
from kmm.jobs.plugins import Plugins
from kmm.jobs.remote import Setup
from kmm.network import backend, devices
from kmm.network.watching import watched_by
from kmm.recipe.components import check_names
from kmm.recipe.recipe import Recipe

# The CPU seconds that a worker takes to start, without Keras and with it.
_START_SECONDS = {False: 2.0, True: 5.0}


def reasons_to_stay(count: int | str, hosts: object, callbacks: Sequence[Any]) -> list[str]:
    """Why all of a run's jobs must be done in the calling process."""
    reasons = {
        "Callbacks live in this process": bool(callbacks),
        "With --devices, each fit uses all of those devices": str(count) != "1",
        "Several hosts train each fit together": bool(hosts or os.environ.get("TF_CONFIG")),
    }
    return [reason for reason, holds in reasons.items() if holds]


@contextmanager
def crew_for(
    recipes: Mapping[str, Recipe],
    jobs: int | None,
    scheduler: str | None,
    reasons: Sequence[str],
    precision: str,
    tensorboard: str | Path | None,
) -> Iterator[Crew]:
    """Yield the crew that `jobs` and `scheduler` ask for, unless there are `reasons` to stay in this process."""
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, Integral) or jobs < 1):
        raise KmmError(f"jobs should be a whole number from 1, but is {jobs!r}. Leave it out to have it chosen.")
    if scheduler is not None and not (scheduler and isinstance(scheduler, str)):
        raise KmmError("scheduler should be an address, such as tcp://HOST:8786 or cluster.scheduler_address.")
    if reasons and (scheduler or (jobs or 1) > 1):
        option = "--scheduler" if scheduler else "--jobs"
        raise KmmError(f"{reasons[0]}, so the fits cannot be spread. Leave out {option}.")

    @cache
    def setup() -> bytes:
        own = backend.name() if "keras" in sys.modules else os.environ.get("KERAS_BACKEND")
        written = "".join(recipe.to_yaml() for recipe in recipes.values())
        logs = (
            Path(tensorboard).expanduser().absolute() if tensorboard and isinstance(tensorboard, str | Path) else None
        )
        context = partial(_in_worker, recipes, precision, logs)
        return pickle.dumps(Setup(partial(backend.choose, own), Plugins.registered_here(written.__contains__), context))

    crew = _on_cluster(setup, scheduler, jobs) if scheduler else Crew() if reasons else LocalCrew(setup, jobs)
    try:
        several = len(recipes) > 1 or any(recipe.evaluate.folds for recipe in recipes.values())
        if isinstance(crew, LocalCrew) and (jobs or 1) > 1 and several:
            crew.start_worker()
        yield crew
    finally:
        crew.dismiss()


def suit(crew: Crew, used: devices.Devices) -> None:
    """Tell the crew what the run has turned out to work on."""
    if isinstance(crew, LocalCrew):
        crew.start_seconds = _START_SECONDS[not isinstance(used, devices.NoBackend)]
        crew.on_gpus = used.kind == "gpu"


def _on_cluster(setup: Callable[[], bytes], scheduler: str, jobs: int | None) -> Crew:
    if not find_spec("distributed"):
        raise KmmError('A scheduler needs Dask, which is not installed. Install it: pip install ".[dask]".')
    from kmm.jobs.cluster import ClusterCrew

    return ClusterCrew(setup, scheduler, jobs)


@contextmanager
def _in_worker(recipes: Mapping[str, Recipe], precision: str, tensorboard: Path | None) -> Iterator[None]:
    """Load all that the jobs need, perhaps while the run still reads its data, and work as the run does."""
    import kmm.runs.fits  # noqa: F401
    from kmm.features.needs import needs_keras

    for recipe in recipes.values():
        check_names(recipe)
    on_keras = any(map(needs_keras, recipes.values()))
    with devices.use(precision=precision) if on_keras else devices.without_keras(), watched_by((), tensorboard):
        yield
