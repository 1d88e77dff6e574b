"""What `kmm explain` prints."""

import pandas as pd

_MOST_PARTS = 12
_MOST_COLUMNS = 6
_WITHOUT = "Without is the risk with that part taken away, or given typical values."
_PART = ["input", "level", "part"]


def largest_effects(table: pd.DataFrame) -> str:
    """Lay out the largest effects of each input and level. Several predicted columns stand side by side."""
    if "column" in table:
        predicted = table.groupby("column", sort=False)["risk"].first()
        effects = table.pivot_table("effect", _PART, "column", sort=False).rename_axis(columns=None)
        columns = predicted.index[predicted.index.isin(predicted.nlargest(_MOST_COLUMNS).index)]
        heading = ", ".join(f"{column} {predicted[column]:.3f}" for column in columns)
        heading += ". Below is each part's effect on each: a positive one raised it."
        effects = effects[columns]
        sizes = effects.abs().max(axis=1).to_numpy()
    else:
        heading = f"Risk {table['risk'].iloc[0]:.3f}. A positive effect raised it. {_WITHOUT}"
        effects, sizes = table.set_index(_PART)[["without", "effect"]], table["effect"].abs().to_numpy()
    shown = effects.take((-sizes).argsort(kind="stable")).reset_index().groupby(_PART[:2]).head(_MOST_PARTS)
    shown = shown.assign(whole=shown["level"] != "input").sort_values(["whole", "input", "level"], kind="stable")
    formatters = {column: ("{:.3f}" if column == "without" else "{:+.3f}").format for column in effects}
    lines = [heading, shown.drop(columns="whole").to_string(index=False, formatters=formatters)]
    if hidden := len(table) - len(shown) * (len(effects.columns) if "column" in table else 1):
        lines.append(
            f"{hidden} {'other' if 'column' in table else 'smaller'} effects are not shown; --out FILE.csv has all."
        )
    return "\n".join(lines)
