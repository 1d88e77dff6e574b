"""The one exception for a user's mistake."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES = 40


class KmmError(ValueError):
    """A mistake that the user can mend. Each problem names the place, the cause and the cure, and no patient's text.

    Args:
        *problems: A sentence for each mistake. They are kept as the attribute `problems`.

    Example:
        >>> import kmm
        >>> try:
        ...     kmm.Recipe.load("recipe.yaml").override({"train.epoch": 5})
        ... except kmm.KmmError as error:
        ...     print(error.problems)
        ("train.epoch: unknown key. Did you mean 'epochs'?",)
    """

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def suggest(word: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the closest choice, or lists the choices when none is close.

    Args:
        word: What the user wrote.
        choices: What they could have written.

    Example:
        >>> suggest("agee", ["age", "sex"])
        "Did you mean 'age'?"
        >>> suggest("weight", ["age", "sex"])
        'Choose from: age, sex.'
    """
    names = {str(choice).casefold(): str(choice) for choice in choices}
    if close := difflib.get_close_matches(str(word).casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    if not names:
        return "There are none to choose from."
    listed = sorted(names.values())
    ending = ", ..." if len(listed) > _MOST_CHOICES else "."
    return f"Choose from: {', '.join(listed[:_MOST_CHOICES])}{ending}"
