"""Varied sentences from short templates."""

import itertools
import re

import numpy as np


class Phrases:
    """Every sentence that some templates allow. In a template, `{a|b|}` stands for `a`, `b` or nothing.

    Each template is drawn equally often, however many sentences it makes.
    """

    def __init__(self, *templates: str) -> None:
        groups = [self._expand(template) for template in templates]
        self.sentences = np.array([sentence for group in groups for sentence in group], object)
        self._weights = np.concatenate([np.full(len(group), 1 / len(group)) for group in groups]) / len(groups)

    @staticmethod
    def _expand(template: str) -> list[str]:
        choices = [part.split("|") for part in re.split("[{}]", template)]
        sentences = (" ".join("".join(parts).split()) for parts in itertools.product(*choices))
        return [f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences]

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...], share: float = 1) -> np.ndarray:
        """Return sentences for `share` of the places, and empty strings for the rest."""
        return np.where(rng.random(shape) < share, rng.choice(self.sentences, shape, p=self._weights), "")


def join(*parts: np.ndarray) -> np.ndarray:
    """Join each row's sentences, from arrays of one or two dimensions, into a paragraph."""
    return np.array([" ".join(filter(None, row)) for row in np.column_stack(parts).tolist()], object)
