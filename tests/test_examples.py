"""Runs every `>>>` example in kmm and its plugins, and checks that every public name has one.

An example sees the names of its own module, except `kmm`, `np` and `pd`, which it imports as a user would. It runs in a
fresh folder that holds:

- `patients.csv`: 300 invented patients, one row each. `patient_id` is 1 to 300; `age` is whole years; `sex` is F or M;
  `creatinine` is a number, empty in every twentieth row; `site` is north, south or east; `note` is a short English
  text; `died` is 0 or 1; `days` is the time to death or censoring.
- `labs.csv`: two results for each patient, in the columns `patient_id`, `code` and `value`.
- `recipe.yaml`: `RECIPE` below.
- `runs/example`: that recipe's finished run, with its `model.kmm`.

`...` in the expected output matches any text, and runs of white space count as one.
"""

import ast
import doctest
import inspect
import shutil
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.base import registry
from kmm.base.plugin import Plugin

ROOT = Path(__file__).parents[1]
RECIPE = """\
name: example
data: {samples: patients.csv, id: patient_id, patient: patient_id}
outcome: {column: died}
inputs:
  clinical: {kind: table, columns: [age, sex, creatinine]}
learners: [logistic]
evaluate: {holdout: 0.3, baselines: false}
"""


class Docstring(NamedTuple):
    module: str
    name: str
    path: Path
    line: int
    text: str


def docstrings_in(node, name=""):
    """Yield the dotted name and the docstring's node of a module and of every definition in it."""
    if ast.get_docstring(node):
        yield name, node.body[0].value
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from docstrings_in(child, f"{name}.{child.name}")


def docstrings_with_examples():
    """Read from the source, so that one example can be run without importing every module."""
    for root, pattern in [(ROOT, "kmm/**/*.py"), (ROOT / "plugins", "kmm_*/**/*.py")]:
        for path in sorted(root.glob(pattern)):
            module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            for name, node in docstrings_in(ast.parse(path.read_bytes())):
                if ">>>" in node.value:
                    yield Docstring(module, module + name, path, node.lineno - 1, node.value)


def invented_patients(count=300):
    rng = np.random.default_rng(0)
    age = rng.integers(40, 90, count)
    creatinine = rng.lognormal(0, 0.3, count).round(2)
    log_odds = (age - 65) / 10 + 2 * (creatinine - 1) - 1
    died = rng.random(count) < 1 / (1 + np.exp(-log_odds))
    breathless = rng.random(count) < np.where(died, 0.7, 0.3)
    creatinine[19::20] = np.nan
    columns = {
        "patient_id": np.arange(1, count + 1),
        "age": age,
        "sex": rng.choice(["F", "M"], count),
        "creatinine": creatinine,
        "site": rng.choice(["north", "south", "east"], count),
        "note": np.where(breathless, "short of breath at rest", "walks without help"),
        "died": died.astype(int),
        "days": np.where(died, rng.integers(1, 700, count), rng.integers(200, 1000, count)),
    }
    return pd.DataFrame(columns)


def invented_labs(ids):
    rng = np.random.default_rng(1)
    sodium = pd.DataFrame({"patient_id": ids, "code": "sodium", "value": rng.normal(140, 3, len(ids))})
    glucose = pd.DataFrame({"patient_id": ids, "code": "glucose", "value": rng.normal(6, 1, len(ids))})
    return pd.concat([sodium, glucose]).round(1)


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    patients = invented_patients()
    patients.to_csv(folder / "patients.csv", index=False)
    invented_labs(patients["patient_id"]).to_csv(folder / "labs.csv", index=False)
    (folder / "recipe.yaml").write_text(RECIPE, encoding="utf-8")
    kmm.run(folder / "recipe.yaml", out=folder / "runs" / "example")
    return folder


@pytest.fixture
def scratch_folder(example_files, tmp_path, monkeypatch):
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield
    for name, plugin in list(registry._classes.items()):
        if plugin.__module__ == "__main__":
            del registry._classes[name]


@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.parametrize("docstring", list(docstrings_with_examples()), ids=lambda docstring: docstring.name)
def test_example(docstring):
    hidden = {"kmm", "np", "pd", "annotations"}
    module = vars(import_module(docstring.module))
    names = {name: value for name, value in module.items() if name not in hidden and not name.startswith("__")}
    names["__name__"] = "__main__"
    test = doctest.DocTestParser().get_doctest(
        docstring.text, names, docstring.name, str(docstring.path), docstring.line
    )
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    if runner.run(test, out=report.append).failed:
        pytest.fail("".join(report), pytrace=False)


def public_definitions():
    """The public classes and functions of kmm's own, by the name under which a user imports them."""
    toolkit = [f"kmm.toolkit.{path.stem}" for path in sorted(ROOT.glob("kmm/toolkit/[a-z]*.py"))]
    public = {}
    for module in map(import_module, ["kmm", "kmm.testing", *toolkit]):
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    for cls in (kmm.Recipe, kmm.Model):
        public |= {f"kmm.{cls.__name__}.{name}": getattr(cls, name) for name in vars(cls) if not name.startswith("_")}
    for name, plugin in registry.catalogue()[0].items():
        if registry.package_of(name) == "kmm":
            public[f"{plugin.__module__.partition('.')[0]}.{plugin.__name__}"] = plugin
    return {
        name: value
        for name, value in public.items()
        if (inspect.isclass(value) or inspect.isroutine(value)) and value.__module__.startswith("kmm")
    }


def arguments_of(definition):
    if inspect.isclass(definition) and issubclass(definition, Plugin):
        return list(definition.parameters()) if "plugin_name" in vars(definition) else []
    if hasattr(definition, "model_fields"):
        # A recipe's block leaves the keys that it inherits to its base class.
        return [name for name in inspect.get_annotations(definition) if name != "kind"]
    if inspect.isclass(definition) and issubclass(definition, Exception):
        definition = definition.__init__
    parameters = inspect.signature(definition).parameters.values()
    named = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [name for name in named if name != "self" and not name.startswith("_")]


def gaps_in(definition):
    """What a docstring lacks: an example, and an entry under `Args:` or `Attributes:` for each argument."""
    text = inspect.cleandoc(definition.__doc__ or "")
    entries = {line.strip().partition(":")[0] for line in text.splitlines() if line.startswith("    ")}
    gaps = [f"the argument {name}" for name in arguments_of(definition) if name not in entries]
    return gaps if ">>>" in text else ["an example", *gaps]


def test_every_public_name_has_an_example_and_its_arguments():
    gaps = {name: gaps_in(definition) for name, definition in public_definitions().items()}
    lacking = [f"{name} lacks {', '.join(missing)}" for name, missing in gaps.items() if missing]
    assert len(gaps) > 100
    assert not lacking, "\n".join(lacking)
