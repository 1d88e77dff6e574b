"""What was made by other code is never taken for this code's result."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

import kmm
from invented_cohorts import finish, start
from kmm.base import cache
from kmm.base.code import code_digest
from kmm.features.vector_store import extract
from pretrained_references import records

ROOT = Path(__file__).parents[2]
ENCODER = """
import numpy as np
from kmm.base.plugin import Plugin
from {helper} import FACTOR

class Scaled(Plugin):
    plugin_name, width, limit = "scaled", 1, None
    def checkpoint(self):
        return {{"sha256": "a"}}
    def extract(self, items):
        return (np.array([[FACTOR * float(item)]]) for item in items)

def build(folder):
    (folder / "factor").write_text(str(FACTOR))
"""


@pytest.mark.parametrize("package", ["", "scaling"])
def test_a_change_in_a_file_that_a_plugin_imports_renews_what_it_cached(package, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder, prefix = tmp_path / package, f"{package}." if package else ""
    if package:
        folder.mkdir()
        (folder / "__init__.py").touch()
    (folder / "scaled.py").write_text(ENCODER.format(helper=f"{prefix}factor"))
    entries = []
    for factor in (2, 3, 2):
        (folder / "factor.py").write_text(f"FACTOR = {factor}")
        importlib.invalidate_caches()
        module = importlib.import_module(f"{prefix}scaled")
        vectors = extract(module.Scaled(), records("text", [["5"]]))
        entries.append(cache.cached_folder("cohorts", "key", module.build))
        for name in (f"{prefix}scaled", f"{prefix}factor"):
            del sys.modules[name]
        assert vectors.matrix[vectors.frame["row"]].tolist() == [[5 * factor]]
        assert (entries[-1] / "factor").read_text() == str(factor)
    assert entries[0] == entries[2]


def test_code_without_a_file_is_never_taken_as_unchanged():
    typed = type("Typed", (kmm.Preparer,), {"__module__": "a_notebook"})
    assert code_digest([typed]) != code_digest([typed])


# Prints the identity and a cache entry of a copy of kmm, then again after a change to each file that is named.
CHANGES = """
import sys, kmm
from pathlib import Path
from invented_cohorts import visits
from kmm.base import cache
from kmm.runs import provenance
from kmm.model import sourcing
provenance.backend.name = str
recipe = kmm.Recipe(data={}, outcome={"column": "event"}, inputs={"clinical": kmm.Table(columns=["marker"])})
cohort = sourcing.read(sourcing.located(recipe, visits(20)), visits(20))
for path in [None, *sys.argv[1:]]:
    if path:
        Path(path).write_text(Path(path).read_text() + " ")
    identity = provenance.identity(recipe, cohort, {})["version of kmm or a plugin"]
    print(identity, cache.cached_folder("features", "key", id, [kmm.Cohort]).name)
"""


def test_any_change_to_kmm_makes_another_run_but_only_some_empty_the_cache(tmp_path):
    for source in (ROOT / "kmm", ROOT / "plugins" / "kmm_temporal"):
        shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    changed = ["kmm/report/templates/run.html", "kmm_temporal/daily_bins.py", "kmm/toolkit/pretrained.py"]
    printed, _ = finish(start("-c", CHANGES, *changed, cwd=tmp_path, PYTHONPATH=str(ROOT / "tests")))
    identities, entries = zip(*map(str.split, printed.splitlines()), strict=True)
    assert len(set(identities)) == 4
    assert entries[0] == entries[1] == entries[2] != entries[3]
