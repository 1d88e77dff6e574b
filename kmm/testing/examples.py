"""Tiny invented inputs in whatever form a plugin declares, for `kmm.testing`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from kmm.base.registry import lookup
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.prepared import Prepared
from kmm.cohorts.records import Records
from kmm.features.graph.graph import SampleGraph
from kmm.recipe.blocks import Graph
from kmm.recipe.creation import create
from kmm.recipe.inputs import KINDS
from kmm.roles.defaults import Defaults
from kmm.roles.encoding import EncodingStep
from kmm.roles.preparer import Preparer

# Each sample's number of records. There are enough samples for every word and category to be learned.
LENGTHS = np.tile([4, 0, 1, 3, 0, 2], 6)
WORDS = ["heart", "lung", "enlarged", "clear", "fluid", "stable"]
# What one patient alone is given, and no state may hold. No stemmer shortens the word.
RARE_WORD, RARE_NUMBER = "zyxq", 9.735191


def tokens(width: int, lengths: np.ndarray = LENGTHS) -> Prepared:
    values = np.random.default_rng(width).normal(size=(lengths.sum(), width)).astype(np.float32)
    return Prepared(Prepared.offsets_of(lengths), {"tokens": values})


def records(kind: str, folder: Path) -> Records:
    """Return records of one of the input kinds. Image files are written into `folder`."""
    random, size = np.random.default_rng(0), int(LENGTHS.sum())
    offsets, numbers, codes = Records.offsets_of(LENGTHS), random.normal(size=size), random.choice(WORDS[:3], size)
    frame: dict[str, Any]
    if kind == "table":
        frame = {"number": np.where(numbers > 1, np.nan, numbers), "other": random.normal(size=size)}
        frame["category"] = pd.array(codes, TEXT)
    elif kind == "events":
        days = np.concatenate([np.arange(length)[::-1] for length in LENGTHS])
        frame = {"day": days.astype(np.float32), "code": pd.Categorical(codes), "value": numbers.astype(np.float32)}
        frame["hours"] = frame["day"] * 24 + 1.5
    elif kind == "text":
        frame = {"text": pd.array([" ".join(random.choice(WORDS, 1 + i % 4)) for i in range(size)], TEXT)}
    elif kind == "image":
        paths = [str(folder / f"{i}.png") for i in range(7)]
        for path in paths:
            Image.fromarray(random.integers(256, size=(40, 48), dtype=np.uint8)).save(path)
        frame = {"path": pd.array(np.resize(paths, size), TEXT)}
    else:
        frame = {"row": np.arange(size), "item": np.concatenate([np.arange(length) for length in LENGTHS])}
        return Records(offsets, kind, pd.DataFrame(frame), tokens(8).arrays["tokens"])
    return Records(offsets, kind, pd.DataFrame(frame))


def prepared_for(encoder: EncodingStep, folder: Path) -> Prepared:
    """Return an input that `encoder` accepts, with what it needs from a graph."""
    data: Any = tokens(8)
    if encoder.accepts != "tokens":
        preparers = preparers_to(encoder.accepts, [create(step, Preparer) for step in encoder.preparers()])
        data = fit_in_turn(preparers, records(preparers[0].takes, folder))
    if not encoder.needs:
        return data
    numbers = np.arange(len(data))
    samples = pd.DataFrame({"id": numbers.astype(str), "patient": (numbers // 2).astype(str)}, dtype=TEXT)
    cohort = Cohort(samples, pd.DataFrame({"age": numbers % 5.0}), {})
    graph = SampleGraph.fit(Graph(features=("age",), top_share=0.3), cohort, {"x": data}, {"x": encoder.needs})
    return graph.attach("x", cohort, data)


def preparers_to(form: str, wished: Sequence[Preparer]) -> list[Preparer]:
    """Walk back from a form to a kind of input, by the `wished` preparers or else by the defaults'."""
    unused, preparers = list(reversed(wished)), list[Preparer]()
    while form not in KINDS:
        giver = next((preparer for preparer in unused if preparer.gives == form), None) or _default_giver(form)
        unused = [preparer for preparer in unused if preparer is not giver]
        preparers.insert(0, giver)
        form = giver.takes
    return preparers


def _default_giver(form: str) -> Preparer:
    defaults = lookup("defaults", Defaults)
    # The bridges to rows come first, since some of the others are encoders, which import Keras.
    for cls in map(lookup, [*defaults.row_bridges.values(), *defaults.bridges.values()]):
        if issubclass(cls, Preparer) and cls.gives == form:
            return cls()
    raise AssertionError(f"it accepts {form!r}, which none of its preparers makes from a kind of input.")


def fit_in_turn(preparers: Sequence[Preparer], data: Any) -> Any:
    """Fit each preparer on what the one before gives, and return what the last gives."""
    for preparer in preparers:
        preparer.fit(data, np.arange(len(data)))
        data = preparer.transform(data)
    return data
