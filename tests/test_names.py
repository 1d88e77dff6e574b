"""The source gives one name to one thing."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def modules():
    paths = [*ROOT.glob("kmm/**/*.py"), *ROOT.glob("plugins/kmm_*/**/*.py")]
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in paths}


def test_a_variable_is_named_for_what_it_holds(modules):
    places = [
        f"{path}:{node.lineno}"
        for path, module in modules.items()
        for node in ast.walk(module)
        if "found" in (getattr(node, "id", None), getattr(node, "arg", None), getattr(node, "attr", None))
    ]
    assert not places, "`found` says nothing: use the noun"


def test_no_two_classes_share_a_name(modules):
    homes = defaultdict(list)
    for path, module in modules.items():
        for node in module.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(path)
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
