"""Writing a page, with its figures and tables beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from kmm.base.privacy import FEW_PATIENTS
from kmm.base.writing import write_csv, write_text, writing
from kmm.report import wording
from kmm.report.drawing import render

Drawings = Mapping[str, Callable[[], Figure] | None]


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame], exact: bool = False) -> None:
    """Write each table that has rows. An empty one takes away what an earlier run left under its name."""
    for name, table in tables.items():
        path = folder / "tables" / f"{name}.csv"
        if table.empty:
            _remove(path)
        else:
            write_csv(path, table if exact else table.round(6))


def write_page(folder: Path, template: str, drawings: Drawings, simulated: bool, **context: Any) -> None:
    """Write figures/NAME.svg for each drawing that is not None, and report.html with the same figures inside it."""
    figures = {}
    for name, draw in drawings.items():
        path = folder / "figures" / f"{name}.svg"
        if draw is None:
            _remove(path)
            continue
        write_text(path, svg := render(name, draw, simulated))
        # HTML needs no namespaces, and without them the page holds no address at all.
        figures[name] = Markup(re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg, count=2))
    write_html(folder / "report.html", template, figures=figures, simulated=simulated, **context)


def write_html(path: Path, template: str, **context: Any) -> None:
    write_text(path, wording.printable(templates().get_template(template).render(context)))


def _remove(path: Path) -> None:
    with writing(path):
        path.unlink(missing_ok=True)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kmm.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        FEW_PATIENTS=FEW_PATIENTS,
        MEANINGS=wording.MEANINGS,
        TITLES=wording.TITLES,
        SUPPRESSED=wording.SUPPRESSED,
        cell=wording.cell,
        counted=wording.counted,
        inline=wording.inline,
        listed=wording.listed,
        parts=wording.parts,
        path_segment=lambda name: quote(name, safe=""),
        plural=wording.plural,
        # A page that says nothing else is about one event, and no one model.
        whole=None,
        observed=None,
        made_of="",
        repeats=1,
    )
    return environment
