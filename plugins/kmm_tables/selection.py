"""Choosing the samples among a table's rows: the settings `include` and `exclude`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.sources import NO, YES, Column, Exclusion, RawTable, read_table

Value = bool | int | float | str | None
# One value, several, or a range such as `{min: 18, max: 90}`.
Choice = tuple[Value, ...] | Mapping[str, Value] | Value
# The rows that each reason excludes.
Rules = dict[str, np.ndarray]

_COMPARISON = r"\s*[<>≤≥].*|.*\d\s*\+"


def check_choices(include: Mapping[str, Choice], exclude: Mapping[str, Choice]) -> None:
    """Refuse a range that is wrong whatever the data hold."""
    for name, choice in exclude.items():
        if isinstance(choice, Mapping):
            raise kmm.KmmError(f"data.exclude.{name} lists values, and takes no range. {_range_cure(name)}")
    for name, choice in include.items():
        if not isinstance(choice, Mapping):
            continue
        limits = [_limit(name, side, choice[side]) for side in ("min", "max") if choice.get(side) is not None]
        if not limits or choice.keys() - {"min", "max"}:
            raise kmm.KmmError(f"data.include.{name}: a range has min, max or both, as in {{min: 18, max: 90}}.")
        if type(limits[0]) is not type(limits[-1]):
            raise kmm.KmmError(f"data.include.{name}: min and max should both be numbers, or both be dates.")
        if limits[0] > limits[-1]:
            raise kmm.KmmError(f"data.include.{name}: min is above max, so no row could be kept. Swap them.")


def rules_of(
    table: RawTable, include: Mapping[str, Choice], exclude: Mapping[str, Choice], keys: Sequence[str], training: bool
) -> Rules:
    """Return the rows that each rule leaves out. `keys` are the columns of identifiers, which are never repeated."""
    rules: Rules = {}
    for setting, choices in (("include", include), ("exclude", exclude)):
        for name, choice in choices.items():
            column = table[name]
            if isinstance(choice, Mapping):
                rules |= _outside(name, column, choice)
                continue
            values = list(choice) if isinstance(choice, tuple | list) else [choice]
            names_people = any(key in table and table[key] is column for key in keys)
            matching = np.zeros(len(table), bool)
            for group in [values] if names_people else [[value] for value in values]:
                rows = _matching(column, group)
                if not rows.any() and group and (problem := _mismatch(name, column, group[0], names_people)):
                    if training:
                        raise kmm.KmmError(f"data.{setting}.{name}: {problem}")
                    log.warning("data.%s.%s: %s", setting, name, problem)
                matching |= rows
            listed = ", ".join("missing" if value is None else str(value) for value in values)
            if names_people and values != [None]:
                listed = f"one of the {len(values)} that the recipe lists"
            if setting == "include":
                rules[f"{name} is not {listed}"] = ~matching
            else:
                rules[f"{name} is {listed}"] = matching
    return rules


def apply_rules(table: RawTable, rules: Rules, keys: Sequence[str]) -> tuple[np.ndarray, tuple[Exclusion, ...]]:
    """Return the positions of the rows that no rule excludes, and how many each rule took, in order."""
    kept, flow = np.ones(len(table), bool), []
    for reason, excluded in rules.items():
        flow.append(Exclusion(reason, int((kept & excluded).sum())))
        kept &= ~excluded
    if not kept.any():
        raise kmm.KmmError(f"Every row of {table.name} is excluded ({'; '.join(rules)}). Exclude fewer.")
    for key in keys:
        if key in table and not kept.all():
            _require_mostly_identified(table[key], rules, int(kept.sum()))
    return np.flatnonzero(kept), tuple(flow)


def _require_mostly_identified(ids: Column, rules: Rules, kept: int) -> None:
    """Refuse to lose most rows for no other reason than a missing identifier."""
    nameless = ids.categories().isna().to_numpy()
    lost = nameless.copy()
    for excluded in rules.values():
        if not excluded[nameless].all():
            lost &= ~excluded
    if lost.sum() > kept:
        ids.refuse(
            lost,
            f"this identifier is missing, so {lost.sum():,} rows would be excluded and only {kept:,} kept. If it is "
            "written only on each patient's first row, fill it down. Otherwise remove those rows from the file.",
        )


def _outside(name: str, column: Column, limits: Mapping[str, Value]) -> Iterator[tuple[str, np.ndarray]]:
    """Both limits belong to the range. A row without a value cannot be shown to lie in it."""
    given = {side: _limit(name, side, value) for side, value in limits.items() if value is not None}
    dated = any(isinstance(limit, np.datetime64) for limit in given.values())
    if not dated and column.kind == "dates":
        raise kmm.KmmError(f"data.include.{name}: this column holds dates. Write the limits as 2024-01-31.")
    if dated:
        values = column.dates().dt.tz_localize(None).to_numpy("datetime64[us]")
    else:
        values = column.numbers(f"Correct it, or list the values to keep in data.include.{name} instead of a range.")
    yield f"{name} is missing, so not known to be in range", pd.isna(values)
    if "min" in given:
        yield f"{name} is {'before' if dated else 'below'} {limits['min']}", values < given["min"]
    if "max" in given:
        yield f"{name} is {'after' if dated else 'above'} {limits['max']}", values > given["max"]


def _limit(name: str, side: str, value: Value) -> float | np.datetime64:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if (moment := moment_of(str(value), whole_day=side == "max")) is None:
        raise kmm.KmmError(f"data.include.{name}.{side}: {value!r:.80} is neither a number nor a date like 2024-01-31.")
    return moment


def moment_of(text: str, whole_day: bool = False) -> np.datetime64 | None:
    """Read a date in a recipe, if it is one. With `whole_day`, a date without a time stands for that day's end."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if whole_day and moment.time() == time.min:
        moment = datetime.combine(moment, time.max, moment.tzinfo)
    return pd.Timestamp(moment).to_datetime64()


def _matching(column: Column, values: list[Value]) -> np.ndarray:
    """Mark the cells that hold one of the values, as a category, a number or a day."""
    # YAML reads an unquoted yes or no as true or false.
    words = [word for value in values if isinstance(value, bool) for word in (("no", "0"), ("yes", "1"))[value]]
    spelled = [None if value is None else str(value) for value in values + words]
    spelled += [column.value_labels[code] for code in map(str, values) if code in column.value_labels]
    labels = read_table(pd.DataFrame({"values": pd.array(spelled, TEXT)}))["values"].categories()
    cells = column.categories()
    if words and cells.dropna().isin(YES | NO).all():
        labels = pd.Series([*labels, *(word for answers in (YES, NO) if answers & set(words) for word in answers)])
    rows = (cells.isin(labels.dropna()) | (cells.isna() & labels.isna().any())).to_numpy(bool)
    if column.kind == "numbers" and (numbers := [value for value in values if type(value) in (int, float)]):
        return rows | cells.str.replace(r"^0+(\d)", r"\1", regex=True).isin(map(str, numbers)).to_numpy(bool)
    if column.kind == "dates" and (days := [value for value in values if moment_of(str(value)) is not None]):
        dates = column.dates().dt.tz_localize(None)
        for day in map(str, days):
            rows = rows | dates.between(moment_of(day), moment_of(day, whole_day=True)).to_numpy()
    return rows


def _mismatch(name: str, column: Column, value: Value, names_people: bool) -> str | None:
    """Say why a value that matches no cell never could. One that merely happens to be absent is no mistake."""
    cells = column.categories().dropna().drop_duplicates()
    if value in column.missing_numbers:
        return f"{value!r} is declared a code for missing, so no row holds it. Write null for a missing value."
    if value is None or cells.empty or str(value) in column.value_labels:
        return None
    if re.fullmatch(_COMPARISON, str(value)) and not cells.str.fullmatch(_COMPARISON).any():
        return f"{value!r:.80} is taken as a value, not as a comparison, and no cell holds it. {_range_cure(name)}"
    if names_people:
        return None
    is_number = re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?", str(value)) is not None
    if isinstance(value, bool):
        holds = None if cells.isin(YES | NO).any() else "neither yes nor no"
    elif column.kind == "dates":
        holds = "dates, written in a recipe as 2024-01-31" if moment_of(str(value)) is None else None
    elif column.kind == "numbers":
        holds = None if is_number else "numbers"
    else:
        holds = "no numbers" if is_number and not cells.str.contains(r"^[+-]?\d").any() else None
    if holds is None:
        return None
    cure = _range_cure(name) if column.kind in ("numbers", "dates") else "Write the value as the file spells it."
    return f"{value!r:.80} can match no row, since the column holds {holds}. {cure}"


def _range_cure(name: str) -> str:
    return f"For a range, say which rows to keep, as in data.include: {{{name}: {{min: 18, max: 60}}}}."
