"""How one sample's prediction changes without each word of its notes, and with each region of its images covered."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageStat

from kmm.base.registry import lookup
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.model.model import Model
from kmm.report.sample_page import GRID, WINDOW, Notes, Picture
from kmm.roles.defaults import Defaults
from kmm.runs.perturbation import with_records

# All but spaces and punctuation, since `\w` would cut a word at its combining marks.
_WORD = re.compile(r"([^\s!-/:-@\[-`{-~\u2010-\u2027\u3001\u3002\uff0c]+)")
# Each word or window costs a pass of a pretrained encoder over a whole note or image.
MOST_WORDS, _GROUPS, MOST_PICTURES = 300, 60, 9
_LONGEST_SIDE = 768


class Occlusion:
    """Scores changed copies of a cohort of one sample, whose raw notes and images pass the frozen encoders anew."""

    def __init__(self, model: Model, cohort: Cohort) -> None:
        self._model, self._cohort = model, cohort

    def words(self, name: str) -> Notes:
        """Take each distinct word out of all the input's notes. Of too many, only the telling groups' are tried."""
        notes = [_WORD.split(text) for text in self._cohort.inputs[name].frame["text"]]
        words = list(dict.fromkeys(word.casefold() for note in notes for word in note[1::2]))

        def effects(removals: Iterable[Iterable[str]]) -> pd.DataFrame:
            return self._effects(name, "text", [_without(notes, set(gone)) for gone in ((), *removals)])

        tried = words
        if len(words) > MOST_WORDS:
            groups = np.array_split(np.array(words, object), _GROUPS)
            ranked = np.argsort(-effects(groups).abs().max(axis=1).to_numpy(), kind="stable")
            tried = [word for group in ranked for word in groups[group]][:MOST_WORDS]
        return Notes(name, notes, effects([word] for word in tried).set_axis(tried), len(words) - len(tried))

    def regions(self, name: str) -> list[Picture]:
        """Cover each of the newest images, window by window, with its mean colour."""
        paths = self._cohort.inputs[name].frame["path"].tolist()
        reader: Any = lookup(lookup("defaults", Defaults).image_reader)
        corners = list(product(range(GRID - WINDOW + 1), repeat=2))
        pictures = []
        for number in range(len(paths))[-MOST_PICTURES:]:
            image = reader.picture(paths[number])
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            with TemporaryDirectory(prefix="kmm-") as folder:  # encoders read files; only its owner can open this
                versions: list[list[str]] = []
                for corner in (None, *corners):
                    path = str(Path(folder, f"{len(versions)}.png"))
                    (image if corner is None else _covered(image, *corner)).save(path, compress_level=1)
                    versions.append([*paths[:number], path, *paths[number + 1 :]])
                effects = self._effects(name, "path", versions).set_axis(pd.MultiIndex.from_tuples(corners))
            pictures.append(Picture(name, f"film {number + 1} of {len(paths)}", image, effects))
        return pictures

    def _effects(self, name: str, column: str, versions: Sequence[Sequence[str]]) -> pd.DataFrame:
        """Return the first version's predictions less each other's. A version is all of the input's records."""
        frame = pd.DataFrame({column: pd.Series([item for version in versions for item in version], dtype=TEXT)})
        records = Records(Records.offsets_of(list(map(len, versions))), self._cohort.inputs[name].kind, frame)
        copies = with_records(self._cohort.take(np.zeros(len(versions), int)), {name: records})
        predictions = pd.DataFrame(self._model.score(self._model.extraction(copies, cache=False)).predictions)
        return predictions.iloc[0] - predictions.iloc[1:]


def _without(notes: Sequence[Sequence[str]], words: set[str]) -> list[str]:
    """Records hold no blank note."""
    texts = ("".join(piece for piece in note if piece.casefold() not in words) for note in notes)
    return [text for text in texts if text.strip()]


def _covered(image: Image.Image, row: int, column: int) -> Image.Image:
    left, right = (round(image.width * edge / GRID) for edge in (column, column + WINDOW))
    top, bottom = (round(image.height * edge / GRID) for edge in (row, row + WINDOW))
    covered = image.copy()
    covered.paste(tuple(map(round, ImageStat.Stat(image).mean)), (left, top, right, bottom))
    return covered
