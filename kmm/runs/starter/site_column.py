"""Columns that say where a patient was treated. A model that reads one cannot be used anywhere else."""

from kmm.files.column import NO, YES
from kmm.files.table import RawTable
from kmm.runs.starter.columns import Guess
from kmm.runs.starter.vocabulary import IDENTIFIER, MAYBE_SITE, SHORTENED_SITE, SITE, has, is_only

_FEWEST_FOR_A_SHORTENED_NAME = 5
# A number, a few letters, or both: `12`, `B`, `2_IU`, `site 4`.
_CODE = r"\d{1,3}([ _:-].*)?|[a-z]{1,2}|[^\W\d]+[ _-]?\d{1,3}"


def judge_site(table: RawTable, name: str, guess: Guess) -> Guess:
    """Return the guess as `site` if the column evidently names one, and with a caution if it only may."""
    if guess.use not in ("number", "category") or not is_only(name, f"{SITE}|{MAYBE_SITE}|{SHORTENED_SITE}"):
        return guess
    labels = table[name].categories().dropna().drop_duplicates()
    if len(labels) < 2 or labels.isin(YES | NO).all() or labels.str.fullmatch(r"-?\d*\.\d+").any():
        return guess
    coded = labels.str.fullmatch(_CODE).all()
    if is_only(name, SITE):
        evident = True
    elif is_only(name, MAYBE_SITE):  # a tumour has a site too, and a birth cohort is a year
        evident = coded or is_only(name, IDENTIFIER) or any(has(label, SITE) for label in labels)
    else:
        evident = coded and guess.use == "category" and len(labels) >= _FEWEST_FOR_A_SHORTENED_NAME
    if evident:
        return Guess("site", f"it seems to name {len(labels):,} sites, and a model that reads it works at no other")
    if guess.use == "category":
        return guess.with_caution("leave it out if it says where patients were treated")
    return guess
