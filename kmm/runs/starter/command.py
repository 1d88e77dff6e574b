"""The way in to `kmm init`."""

from collections.abc import Sequence
from pathlib import Path

from kmm.runs.starter.choices import Answers, choose
from kmm.runs.starter.recipe_text import recipe_text


def init(
    file: str | Path,
    outcome: str,
    patient: str | None = None,
    *,
    positive: str | int | Sequence[str | int] | None = None,
    follow_up: str | None = None,
    encoding: str | None = None,
) -> str:
    """Return a commented recipe that trains on a table as it stands, with the reason for each column's use.

    Args:
        file: The table, with one row per sample.
        outcome: Its column that says whether the event happened.
        patient: Its column of patients, or `"none"` if it has none.
        positive: The value, or values, of the outcome that mean the event.
        follow_up: Its column with the time to the event or to the end of follow-up, or `"none"` if it has none.
        encoding: The encoding of a text file that is neither UTF-8 nor UTF-16, such as `cp1251`.

    Returns:
        The recipe as YAML text.

    Raises:
        KmmError: With a question for each of `patient`, `positive` and `follow_up` that the table leaves open.

    Example:
        >>> import kmm
        >>> recipe = kmm.Recipe.from_yaml(kmm.init("patients.csv", "died", follow_up="days"))
        >>> recipe.outcome["kind"], recipe.inputs["clinical"].numbers
        ('survival', ('age', 'creatinine'))
    """
    if positive is None:
        positive = ()
    values = positive if isinstance(positive, Sequence) and not isinstance(positive, str) else [positive]
    answers = Answers(outcome, tuple(map(str, values)), follow_up, patient, encoding)
    return recipe_text(choose(Path(file).expanduser().absolute(), answers))
