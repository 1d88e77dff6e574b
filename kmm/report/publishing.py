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
from kmm.base.writing import write_csv, write_text
from kmm.report import wording
from kmm.report.drawing import render

Drawings = Mapping[str, Callable[[], Figure] | None]


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame], exact: bool = False) -> None:
    """Write each table that has rows."""
    for name, table in tables.items():
        if not table.empty:
            write_csv(folder / "tables" / f"{name}.csv", table if exact else table.round(6))


def write_page(folder: Path, template: str, drawings: Drawings, simulated: bool, **context: Any) -> None:
    """Write figures/NAME.svg for each drawing that is not None, and report.html with the same figures inside it."""
    figures = {}
    for name, draw in drawings.items():
        if draw is None:
            continue
        write_text(folder / "figures" / f"{name}.svg", svg := render(name, draw, simulated))
        # HTML needs no namespaces, and without them the page holds no address at all.
        figures[name] = Markup(re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg, count=2))
    write_html(folder / "report.html", template, figures=figures, simulated=simulated, **context)


def write_html(path: Path, template: str, **context: Any) -> None:
    write_text(path, wording.printable(templates().get_template(template).render(context)))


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
    )
    return environment
