"""Tiny invented inputs in whatever form an encoder declares, for `kmm.testing`."""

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
from kmm.network.encoder import Encoder
from kmm.recipe.blocks import Graph
from kmm.recipe.creation import create
from kmm.recipe.inputs import KINDS
from kmm.roles.defaults import Defaults

# Each sample's number of records. There are enough samples for every word and category to be learned.
LENGTHS = np.tile([4, 0, 1, 3, 0, 2], 6)
_WORDS = ["heart", "lung", "enlarged", "clear", "fluid", "stable"]


def tokens(width: int, lengths: np.ndarray = LENGTHS) -> Prepared:
    values = np.random.default_rng(width).normal(size=(lengths.sum(), width)).astype(np.float32)
    return Prepared(Prepared.offsets_of(lengths), {"tokens": values})


def records(kind: str, folder: Path) -> Records:
    """Return records of one of the input kinds. Image files are written into `folder`."""
    random, size = np.random.default_rng(0), int(LENGTHS.sum())
    offsets, numbers, codes = Records.offsets_of(LENGTHS), random.normal(size=size), random.choice(_WORDS[:3], size)
    frame: dict[str, Any]
    if kind == "table":
        frame = {"number": np.where(numbers > 1, np.nan, numbers), "other": random.normal(size=size)}
        frame["category"] = pd.array(codes, TEXT)
    elif kind == "events":
        days = np.concatenate([np.arange(length)[::-1] for length in LENGTHS])
        frame = {"day": days.astype(np.float32), "code": pd.Categorical(codes), "value": numbers.astype(np.float32)}
    elif kind == "text":
        frame = {"text": pd.array([" ".join(random.choice(_WORDS, 1 + i % 4)) for i in range(size)], TEXT)}
    elif kind == "image":
        paths = [str(folder / f"{i}.png") for i in range(7)]
        for path in paths:
            Image.fromarray(random.integers(256, size=(40, 48), dtype=np.uint8)).save(path)
        frame = {"path": pd.array(np.resize(paths, size), TEXT)}
    else:
        frame = {"row": np.arange(size), "item": np.concatenate([np.arange(length) for length in LENGTHS])}
        return Records(offsets, kind, pd.DataFrame(frame), tokens(8).arrays["tokens"])
    return Records(offsets, kind, pd.DataFrame(frame))


def prepared_for(encoder: Encoder, folder: Path) -> Prepared:
    """Return an input that `encoder` accepts, with what it needs from a graph."""
    data: Any = tokens(8)
    if encoder.accepts != "tokens":
        preparers = _preparers(encoder)
        data = records(preparers[0].takes, folder)
        for preparer in preparers:
            preparer.fit(data, np.arange(len(data)))
            data = preparer.transform(data)
    if not encoder.needs:
        return data
    numbers = np.arange(len(data))
    samples = pd.DataFrame({"id": numbers.astype(str), "patient": (numbers // 2).astype(str)}, dtype=TEXT)
    cohort = Cohort(samples, pd.DataFrame({"age": numbers % 5.0}), {})
    graph = SampleGraph.fit(Graph(features=("age",), top_share=0.3), cohort, {"x": data}, {"x": encoder.needs})
    return graph.attach("x", cohort, data)


def _preparers(encoder: Encoder) -> list[Any]:
    """Walk back from the form that it accepts to a kind of input, by its own preparers or else by the defaults'."""
    wished = [create(step, "preparer") for step in encoder.preparers()]
    names = lookup("defaults", Defaults).bridges.values()
    bridges = [create(name) for name in names if lookup(name).role == "preparer"]
    unused, found, form = [*reversed(wished), *bridges], [], encoder.accepts
    while form not in KINDS:
        giver = next((preparer for preparer in unused if preparer.gives == form), None)
        if giver is None:
            raise AssertionError(f"it accepts {form!r}, which none of its preparers makes from a kind of input.")
        unused.remove(giver)
        found.append(giver)
        form = giver.takes
    return found[::-1]
