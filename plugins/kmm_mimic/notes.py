"""Each stay's discharge summary."""

from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import log
from kmm_mimic.availability import available
from kmm_mimic.database import Database, load
from kmm_mimic.input_records import Linked

_COLUMNS = ("note_id", "hadm_id", "note_type", "charttime", "storetime")
_UNSTORED = "summaries with no storetime, {}"


def extract_notes(database: Database, stays: pd.DataFrame, with_text: bool) -> Path:
    """Return a file of these stays' notes. It holds their texts if the table does, so that one pass serves all."""
    columns = (*_COLUMNS, "text") if with_text or "text" in database.header("discharge") else _COLUMNS
    sql = f"SELECT {', '.join(columns)} FROM records SEMI JOIN stays USING (hadm_id)"
    return database.query("discharge", columns, sql, stays=stays[["hadm_id"]])


def has_summary(notes: Path, stays: pd.DataFrame) -> pd.Series:
    rows = load(notes, ["hadm_id", "note_type"])
    return stays["hadm_id"].isin(rows.loc[rows["note_type"] == "DS", "hadm_id"])


def link_summaries(notes: Path, cohort: pd.DataFrame, bedside: bool) -> Linked:
    """Return each sample's first summary, with `note`, its position in the file."""
    stays = cohort[["hadm_id"]].assign(sample=np.arange(len(cohort)))
    rows = load(notes, _COLUMNS).reset_index(names="note").merge(stays, on="hadm_id")
    # charttime is only the date of discharge. It cannot show that a note was there, but none is there before it.
    rows = rows.rename(columns={"charttime": "made", "storetime": "stored"})
    rows["known"] = rows["stored"].mask(bedside & (rows["stored"] < rows["made"]), rows["made"])
    linked = Linked(rows.sort_values(["sample", "known", "stored", "note_id"]), {})
    linked = linked.keep(linked.items["note_type"] == "DS", "addenda, which are not used")
    linked = linked.keep(~linked.items["sample"].duplicated(), "further summaries of one stay, which are not used")

    summaries, fate = linked.items, "withheld" if bedside else "used"
    seen = available(summaries, cohort["time"], bedside=True)
    counts = {
        **linked.counts,
        f"summaries stored after {{moment}}, and {fate}": seen.late,
        _UNSTORED.format(fate): seen.undated,
        "summaries whose storetime is before their charttime": int((summaries["stored"] < summaries["made"]).sum()),
    }
    return Linked(summaries.take(seen.records), counts, seen.late) if bedside else Linked(summaries, counts)


def check_hindsight(name: str, summaries: Linked) -> None:
    """Refuse to train on summaries that the bedside view withholds altogether, and warn if it withholds most."""
    kept, withheld = len(summaries.items), summaries.late + summaries.counts.get(_UNSTORED.format("withheld"), 0)
    if withheld <= kept:
        return
    message = (
        f"inputs.{name}: {withheld:,} of the {withheld + kept:,} discharge summaries are withheld, because they were "
        "stored after the prediction time or have no storetime, and the view is bedside. Remove this input, read "
        "radiology reports with file: radiology or, for hindsight at discharge, set data.view: retrospective."
    )
    if not kept:
        raise kmm.KmmError(message)
    log.warning("%s", message)


def with_texts(linked: Linked, notes: Path) -> Linked:
    texts = load(notes, ["text"])["text"].take(linked.items["note"])
    written = texts.str.contains(r"\S", na=False).to_numpy(bool)
    return linked._replace(items=linked.items.assign(text=texts.array)).keep(written, "summaries that are blank")
