"""What the user has told `kmm init`."""

from dataclasses import dataclass

from kmm.base.errors import KmmError

NONE = "none"

# The flags that have a meaning for each kind of outcome.
_FLAGS = {
    "survival": {"--positive", "--follow-up", "--competing", "--entry"},
    "binary": {"--positive"},
    "multiclass": set(),
    "ordinal": {"--order"},
    "multilabel": {"--positive", "a second --outcome"},
    "regression": set(),
}


@dataclass(frozen=True)
class Answers:
    """`follow_up`, `entry` and `patient` are a column, `NONE`, or None if they are left open."""

    outcomes: tuple[str, ...]
    kind: str | None
    positive: tuple[str, ...]
    order: tuple[str, ...]
    competing: tuple[str, ...]
    follow_up: str | None
    entry: str | None
    patient: str | None
    encoding: str | None

    @property
    def kinds(self) -> list[str]:
        """The kinds of outcome that the answers leave possible.

        Raises:
            KmmError: If they leave none.
        """
        if self.kind not in (None, *_FLAGS):
            raise KmmError(f"--kind is {self.kind!r}. It should be one of {', '.join(_FLAGS)}.")
        given = {
            "a second --outcome": self.outcomes[1:],
            "--positive": self.positive,
            "--order": self.order,
            "--follow-up": _names_one(self.follow_up),
            "--competing": any(map(_names_one, self.competing)),
            "--entry": _names_one(self.entry),
        }
        flags = [flag for flag, value in given.items() if value]
        kinds = [kind for kind, own in _FLAGS.items() if own.issuperset(flags) and self.kind in (None, kind)]
        if not self.outcomes[1:] and "multilabel" in kinds:
            kinds.remove("multilabel")
            if not kinds:
                raise KmmError("--kind multilabel needs several columns. Repeat --outcome for each.")
        if not kinds:
            listed = " and ".join([f"--kind {self.kind}", *flags] if self.kind else flags)
            raise KmmError(f"{listed} describe different kinds of outcome. Leave out what does not apply.")
        return kinds


def _names_one(answer: str | None) -> bool:
    return answer is not None and answer.casefold() != NONE
