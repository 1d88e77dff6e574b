"""The way in to `kmm init`."""

from collections.abc import Sequence
from pathlib import Path

from kmm.runs.starter.answers import NONE, Answers
from kmm.runs.starter.choices import choose
from kmm.runs.starter.recipe_text import recipe_text

Values = str | int | Sequence[str | int] | None


def init(
    file: str | Path,
    outcome: str | Sequence[str],
    patient: str | None = None,
    *,
    kind: str | None = None,
    positive: Values = None,
    order: Values = None,
    competing: Values = None,
    follow_up: str | None = None,
    entry: str | None = None,
    encoding: str | None = None,
) -> str:
    """Return a commented recipe that trains on a table as it stands, with the reason for each column's use.

    It judges by content first and names second. A follow-up time makes a `survival` outcome, at the latest round
    horizon that 30% of rows reach; three or more unordered words make `multiclass`, over 20 different numbers
    `regression`, and several columns `multilabel`. Suspected codes for missing go in `data.missing`, rows without an
    outcome in `data.exclude`, and a column of `train` and `test` in `evaluate.split`.

    Left out are other end points, the length of stay unless the outcome is a readmission, sites, names, addresses,
    identifiers, constants, dates and unreadable columns. So is what the audit finds beyond an honest predictor: an
    AUROC of 0.97, a correlation of 0.99, a value or gap that rules the outcome in or out, or a column that corrects
    half of a strong one's errors. Lesser findings are marked `CHECK`.

    It refuses a class of fewer than five rows, an outcome on another row than its predictors, and patients named only
    on their first row.

    Args:
        file: The table, with one row per sample.
        outcome: Its column to predict, or several yes-or-no columns.
        patient: Its column of patients, or `"none"` if it has none.
        kind: `binary`, `survival`, `multiclass`, `ordinal`, `multilabel` or `regression`.
        positive: The value, or values, of the outcome that mean the event.
        order: The outcome's levels, from the lowest to the highest.
        competing: The value, or values, of the outcome that rule the event out, or `"none"`.
        follow_up: Its column with the time to the event or to the end of follow-up, or `"none"` if it has none.
        entry: Its column with the time of a delayed entry, or `"none"` if it has none.
        encoding: The encoding of a text file that is neither UTF-8 nor UTF-16, such as `cp1251`.

    Returns:
        The recipe as YAML text.

    Raises:
        KmmError: With a question for each of these that the table leaves open.

    Example:
        >>> import kmm
        >>> recipe = kmm.Recipe.from_yaml(kmm.init("patients.csv", "died", follow_up="days"))
        >>> recipe.outcome["kind"], recipe.inputs["clinical"].numbers
        ('survival', ('age', 'creatinine'))
    """
    answers = Answers(
        outcomes=_texts(outcome),
        kind=kind,
        positive=_texts(positive),
        order=_texts(order),
        competing=_texts(NONE if competing in ([], ()) else competing),
        follow_up=follow_up,
        entry=entry,
        patient=patient,
        encoding=encoding,
    )
    return recipe_text(choose(Path(file).expanduser().absolute(), answers))


def _texts(values: Values) -> tuple[str, ...]:
    if values is None:
        return ()
    return tuple(map(str, values if isinstance(values, Sequence) and not isinstance(values, str) else [values]))
