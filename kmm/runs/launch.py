"""`kmm.run`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmm.base.errors import KmmError
from kmm.base.terminal import Stopwatch, log
from kmm.network import backend as backends
from kmm.recipe.components import check_names
from kmm.recipe.recipe import RecipeLike, as_recipe

if TYPE_CHECKING:
    from kmm.model.sourcing import Data
    from kmm.network.devices import Hosts
    from kmm.runs.folder import Run


def run(
    recipe: RecipeLike,
    data: Data = None,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    backend: str | None = None,
    devices: int | str = 1,
    hosts: Hosts | None = None,
    precision: str = "auto",
    overwrite: bool = False,
    callbacks: Sequence[Any] = (),
    tensorboard: str | Path | None = None,
) -> Run | Any:
    """Train and evaluate a recipe, and return its `Run`, or the `Study` of a recipe with variants.

    An interrupted run goes on where it stopped, and one that has already finished in `out` is only opened. Of several
    hosts only the chief writes, and the others return `None`.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file.
        data: The folder that the recipe's paths start in, or a file or DataFrame that replaces its samples. A mapping
            such as `{"samples": stays, "labs": labs}` replaces several tables, each under its input's or file's name.
        out: The run's folder; by default one under `runs`, named after the recipe.
        jobs: How many processes share the folds, repeats, variants and trials, this one among them. By default, as many
            as the work, the cores, the memory and the GPUs make worthwhile. The results do not depend on it.
        scheduler: The address of a Dask scheduler, whose workers then do those fits; at most `jobs` of them at once.
        backend: `tensorflow`, `jax` or `torch`.
        devices: How many GPUs to use on each host, or `all`. `cpu:2` makes two logical CPU devices, for tests.
        hosts: The processes of a JAX job. TensorFlow reads `TF_CONFIG` instead.
        precision: `auto` trains in bfloat16 on GPUs that have it; `float32` and `mixed` decide for any device.
        overwrite: Replace whatever run or study is in `out`. Your own files there are kept.
        callbacks: Keras callbacks. Each fit of the network calls them, so they start anew for every fold and bag. An
            epoch's logs hold `loss`, `val_loss` and `learning_rate`, and `params["fit"]` names the fit. They may stop
            it, or set its rate or weights; averaged weights show only in `on_train_end`. They are no part of the
            recipe, so pass `overwrite` after changing their settings.
        tensorboard: A folder for TensorBoard's logs of each fit's losses and learning rate.

    Raises:
        KmmError: If the recipe or the data have a mistake, the devices are not there, or `out` holds another run.

    Example:
        >>> import kmm
        >>> kmm.run("recipe.yaml", out="runs/first").model
        <kmm.Model 'example' on clinical>
    """
    watch = Stopwatch()
    recipe = as_recipe(recipe)
    check_names(recipe)
    backends.choose(backend)

    # Imported here, so that a mistake in the recipe is reported before anything heavy loads.
    from kmm.runs.checking import check, check_recipes, each_variant
    from kmm.runs.spreading import crew_for, reasons_to_stay, suit

    variants = each_variant(recipe)
    with ExitStack() as held:
        reasons = reasons_to_stay(devices, hosts, callbacks)
        crew = held.enter_context(crew_for(variants, jobs, scheduler, reasons, precision, tensorboard))

        from kmm.features.needs import has_network, needs_keras
        from kmm.jobs.executor import execute
        from kmm.network.devices import use, without_keras
        from kmm.network.watching import watched_by
        from kmm.runs.folder import Run, Study

        if (callbacks or tensorboard) and not any(map(has_network, variants.values())):
            raise KmmError(
                "Callbacks and TensorBoard watch a network, and this recipe has none. Add it to the learners."
            )
        on_keras = hosts or devices != 1 or any(map(needs_keras, variants.values()))
        used = held.enter_context(use(devices, hosts, precision) if on_keras else without_keras())
        held.enter_context(watched_by(callbacks, tensorboard))
        suit(crew, used)
        check_recipes(variants, used.total)
        from kmm.runs.experiment import Experiment
        from kmm.runs.study import run_study

        watch.stages["start"] = watch.seconds
        folder = None if out is None else Path(out).expanduser()
        if recipe.variants:
            folder = run_study(recipe, data, folder, overwrite, crew)
            return Study(folder) if used.chief else None
        with watch.stage("cohort"):
            checked = check(recipe, data)
        experiment = Experiment(checked, folder, watch)
        if experiment.workspace.holds_this_run(overwrite) and not overwrite:
            log.warning("This run has already finished in %s, and is not repeated.", experiment.workspace.folder)
            experiment.workspace.tidy()
        else:
            execute([experiment.begin(held)], crew)
        return Run(experiment.workspace.folder) if used.chief else None
