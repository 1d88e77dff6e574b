"""Records from plain lists and arrays, and preparers fitted on them."""

import json

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.settings import create


def table(**columns):
    frame = pd.DataFrame(columns)
    frame = frame.astype({name: float if frame[name].dtype.kind in "fib" else TEXT for name in frame})
    return kmm.Records.of("table", frame, np.arange(len(frame)), len(frame))


def texts(samples):
    """Each sample is a text, a list of notes or None."""
    notes = [[sample] if isinstance(sample, str) else sample or [] for sample in samples]
    frame = pd.DataFrame({"text": pd.array([note for sample in notes for note in sample], TEXT)})
    return kmm.Records(kmm.Records.offsets_of([len(sample) for sample in notes]), "text", frame)


def fitted(component, records, patients=None):
    preparer = create(component)
    preparer.fit(records, np.arange(len(records)) if patients is None else np.asarray(patients))
    return preparer


def saved(plugin):
    """Return the state as JSON text, with sorted keys."""
    return json.dumps(plugin.state, sort_keys=True, default=lambda a: {"$": [a.tolist(), a.dtype.str]}, allow_nan=False)


def restored(plugin):
    fresh = create(plugin)
    fresh.state = json.loads(saved(plugin), object_hook=lambda d: np.array(*d["$"]) if "$" in d else d)
    return fresh
