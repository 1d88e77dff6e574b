"""The wheel, built from a copy of the files that git knows."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def sources():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    listed = subprocess.check_output(["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    return [name for name in listed.decode().splitlines() if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def site(sources, tmp_path_factory):
    """The unpacked wheel."""
    copy, site = tmp_path_factory.mktemp("copy"), tmp_path_factory.mktemp("site")
    for name in sources:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    build = ["pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", "--quiet", "."]
    subprocess.run([sys.executable, "-m", *build], cwd=copy, check=True)
    [wheel] = copy.glob("kmm-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


def test_the_wheel_holds_the_core_the_plugins_and_the_recipes_and_nothing_else(sources, site):
    places = {"kmm": "kmm/", "plugins": "", "recipes": "kmm_recipes/"}
    expected = {places[top] + rest for top, _, rest in (name.partition("/") for name in sources) if top in places}
    found = {path.relative_to(site).as_posix() for path in site.rglob("*") if path.is_file()}
    assert {name for name in found if ".dist-info/" not in name} == expected
    assert {"kmm_recipes/must/must.yaml", "kmm/report/templates/run.html"} <= expected


def test_every_package_is_typed_and_named_after_kmm(site):
    packages = [init.parent for init in site.glob("*/__init__.py") if init.parent.name != "kmm_recipes"]
    assert site / "kmm_text" in packages
    assert all(path.name.startswith("kmm") for path in site.iterdir())
    assert all((package / "py.typed").exists() and (package / "__init__.pyi").exists() for package in packages)


def test_recipes_resolve_by_name_from_the_wheel_and_importing_is_light(site, tmp_path):
    code = """
import sys, kmm, kmm_text, kmm_image
assert not {"numpy", "keras"} & set(sys.modules)
from kmm.recipe.documents import shipped
print(shipped()["must/table1"], kmm_text.__file__, *kmm.Recipe.load("must").inputs, sep="\\n")
"""
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    paths = [str(site / "kmm_recipes/must/table1.yaml"), str(site / "kmm_text/__init__.py")]
    assert printed.splitlines() == [*paths, "ehr", "films", "notes"]


def test_ci_starts_with_the_readmes_commands_and_installs_nothing_else_before_them():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    promised = re.findall(r'pip install [^&`\n]*[."]|pytest -n \d+', readme)
    commands = [line for line in (ROOT / ".ci" / "run").read_text().splitlines() if line.startswith(("pip", "pytest"))]
    assert commands[:3] == promised == ["pip install .", 'pip install -e ".[test]"', "pytest -n 2"]


@pytest.mark.parametrize(
    ("system", "machine", "installed"),
    [("Linux", "x86_64", True), ("Linux", "aarch64", True), ("Windows", "AMD64", True), ("Darwin", "arm64", False)],
)
def test_spektral_is_installed_wherever_it_can_be(system, machine, installed):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [spektral] = [Requirement(line) for line in dependencies if line.startswith("spektral")]
    assert spektral.marker.evaluate({"platform_system": system, "platform_machine": machine}) == installed
