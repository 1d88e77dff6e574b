"""A cohort's events, counted for `kmm cohort`."""

from kmm.cohorts.cohort import Cohort
from kmm.evaluation.observed import happened
from kmm.evaluation.several_views import large_enough
from kmm.model.sourcing import with_outcome_settled
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.report.wording import counted
from kmm.roles.outcome import Outcome
from kmm.runs.checking import each_variant


def events_in_words(recipe: Recipe, cohort: Cohort) -> str:
    """Return `12 positive` or, with several views, the count of each that may be shown."""
    lead = next(iter(each_variant(recipe).values()))
    outcome = create(with_outcome_settled(lead, cohort).target, Outcome)
    views = outcome.views(outcome.labels(cohort))
    if len(views) == 1:
        [view] = views.values()
        return f"{view.labels.event.sum()} positive"
    shown = large_enough(views, cohort.patients)
    counts = [f"{name}: {happened(views[name].labels).sum()}" for name in shown]
    if len(shown) < len(views):
        counts.append(f"{counted(len(views) - len(shown), 'view')} of too few patients to show")
    return f"with these events: {'; '.join(counts)}"
