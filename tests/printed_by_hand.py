"""A regression's predictions from the tables that its report prints, with nothing of kmm."""

import re

import numpy as np
import pandas as pd

_FUNCTIONS = {"exp": np.exp, "log": np.log, "sinh": np.sinh, "clip": np.clip, "max": np.maximum, "min": np.minimum}


def printed(folder, name):
    return pd.read_csv(folder / "tables" / f"{name}.csv", dtype={"level": str})


def number_terms(x, scale):
    u = x - scale["centre"]
    if not np.isnan(scale["width"]):
        u = scale["width"] * np.arcsinh((x.clip(scale["lowest"], scale["highest"]) - scale["centre"]) / scale["width"])
    k1, k2, k3, k4 = (scale.get(f"k{number}", np.nan) for number in (1, 2, 3, 4))

    def r(u, k):
        own, third, fourth = (np.maximum(u - knot, 0) ** 3 for knot in (k, k3, k4))
        return (own - third * (k4 - k) / (k4 - k3) + fourth * (k3 - k) / (k4 - k3)) / (k4 - k1) ** 2

    return {"u": u, "s1": r(u, k1) - r(0, k1), "s2": r(u, k2) - r(0, k2)}


def linear_predictors(folder, patients):
    coefficients, scales = printed(folder, "coefficients"), printed(folder, "scales").set_index("variable")
    terms = []
    for row in coefficients.itertuples():
        own = coefficients[coefficients["input"] == row.input]
        if row.term == "intercept":
            terms.append(np.ones(len(patients)))
        elif row.term == "absent":
            terms.append(patients[own["variable"].dropna().unique()].isna().all(axis=1))
        elif row.term == "missing":
            terms.append(patients[row.variable].isna())
        elif row.term == "level":
            terms.append(patients[row.variable].str.lower() == row.level.lower())
        elif row.term == "other":
            listed = own["level"][own["variable"] == row.variable].str.lower().dropna()
            terms.append(patients[row.variable].notna() & ~patients[row.variable].str.lower().isin(listed))
        else:
            terms.append(number_terms(patients[row.variable], scales.loc[row.variable])[row.term].fillna(0))
    return {name: coefficients[name].to_numpy() @ np.array(terms, float) for name in coefficients.columns[4:]}


def predictions(folder, patients):
    """Return every name that the printed formula defines."""
    names, lines = linear_predictors(folder, patients), list(printed(folder, "formula")["line"])
    if not lines[0].startswith("Start with"):
        exec("\n".join(lines), dict(_FUNCTIONS), names)
        return names
    horizons = sorted(float(name[3:]) for name in names if re.fullmatch(r"lp_[\d.]+", name))
    step, risks = "\n".join(line.strip() for line in lines if line.startswith("  ")), {}
    names |= {"risk": 0, "free": 1}
    for row in printed(folder, "baseline_hazard").to_dict("records"):
        if horizon := next((horizon for horizon in horizons if horizon >= row["time"]), None):
            names |= {name: names[f"{name}_{horizon:g}"] for name in ("lp", "lp_competing")}
        exec(step, _FUNCTIONS | row, names)
        risks[f"risk_{horizon:g}" if horizon else "risk"] = names["risk"]
    return risks
