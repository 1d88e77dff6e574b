"""The manual's examples are executed, page by page and in order, in a folder with an invented patients.csv.

A block whose first line is `# NAME.yaml` or `# NAME.py` is that file. Python and the `kmm` lines of an `sh` block are
run, unless a `<!-- not run -->` line stands before the block; then they are only parsed. The files in docs/examples
that a page links to lie in its folder.
"""

import importlib
import re
import runpy
import shlex
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

import kmm
from kmm.base import registry
from kmm.base.terminal import log
from kmm.cli.arguments import parser
from kmm.cli.main import main
from kmm.recipe.documents import parse
from kmm.runs.checking import check_recipes, each_variant

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WORKED_STUDY = ROOT / "docs/worked-study.md"  # it needs real data, so test_worked_study.py runs it
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
QUICK = ["train.epochs=1", "train.bags=1", "evaluate.holdout=0.3", "evaluate.explain=false", "evaluate.baselines=false"]


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    return kmm.simulate("smart", tmp_path_factory.mktemp("invented"), patients=200) / "patients.csv"


@pytest.fixture
def folder(tmp_path, patients, monkeypatch):
    shutil.copy(patients, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(log, "propagate", log.propagate)  # the command changes it
    yield tmp_path
    forget_the_guides_plugins()


def forget_the_guides_plugins():
    """A reader runs each example in a process of its own."""
    for example in ROOT.glob("docs/examples/**/*.py"):
        registry._classes.pop(example.stem, None)
        sys.modules.pop(example.stem, None)


def commands(code):
    """Yield the arguments of each `kmm` command, and the file that its output is sent to."""
    for line in code.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^\s*|&& |srun )kmm (.*?)(?: > (\S+))?$", line):
            yield shlex.split(re.sub(r"\$\w+", "1", found[1]), comments=True), found[2]


def check_recipe(code):
    document = parse(code, "the example")
    is_fragment = "extends" not in document and not {"outcome", "inputs"} <= set(document)
    Path("example.yaml").write_text("extends: smart\n" * is_fragment + code, encoding="utf-8")
    for plugin in Path().glob("*.py"):
        registry.load_file(plugin)
    check_recipes(each_variant(kmm.Recipe.load("example.yaml")))


def run_command(arguments, output, capsys):
    if arguments[0] == "run":
        arguments += [f"--set={change}" for change in QUICK]
    capsys.readouterr()
    main(arguments)
    printed = capsys.readouterr().out
    assert printed.strip()
    if output:
        Path(output).write_text(printed, encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if page != WORKED_STUDY], ids=lambda page: page.name)
def test_the_examples_work(page, folder, capsys):
    names = {}
    for example in re.findall(r"\]\((examples/\w+\.py)\)", page.read_text(encoding="utf-8")):
        shutil.copy(page.parent / example, folder)
    for not_run, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.match(r"# ([\w-]+\.(?:yaml|py))\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
            importlib.invalidate_caches()
        if language == "yaml":
            check_recipe(code)
        elif language == "python" and not_run:
            compile(code, page.name, "exec")
        elif language == "python" and not file:
            exec(code, names)
        elif language in ("sh", "text"):
            for arguments, output in commands(code):
                assert parser().parse_args(arguments).command
                if language == "sh" and not not_run:
                    run_command(arguments, output, capsys)
        forget_the_guides_plugins()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor.startswith("kmm."):
            assert anchor.removeprefix("kmm.") in kmm.__all__
        elif anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/(.*?)\)", PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2])
    assert {*listed, "index.md", "changelog.md"} == {page.name for page in PAGES[1:]}


def test_the_public_names_are_those_listed():
    page = (ROOT / "docs/python-reference.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"\(#kmm\.(\w+)\)", page)) == sorted(kmm.__all__)
    toolkit = [path.stem for path in ROOT.glob("kmm/toolkit/[a-z]*.py")]
    assert sorted(re.findall(r"automodule:: kmm\.toolkit\.(\w+)", page)) == sorted(toolkit)


def test_every_plugin_can_be_imported_from_its_package():
    for entry in distribution("kmm").entry_points.select(group="kmm.plugins"):
        package = importlib.import_module(entry.module.partition(".")[0])
        plugin = registry.lookup(entry.name)
        assert plugin.exported or getattr(package, entry.attr) is plugin


def test_the_reference_is_current():
    script = runpy.run_path(ROOT / "docs/make_reference.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "Run python docs/make_reference.py"
