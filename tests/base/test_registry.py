import pytest

import kmm
from kmm.base import registry
from kmm.recipe.creation import create


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a package's module and metadata on the path, as pip would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_classes", dict(registry._classes))

    def install(package, entry, source=""):
        info = tmp_path / f"{package}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[kmm.plugins]\n{entry}\n")
        (tmp_path / f"{package}.py").write_text(source)
        __import__("importlib").invalidate_caches()
        registry._advertised.cache_clear()

    yield install
    registry._advertised.cache_clear()


def test_a_broken_plugin_harms_only_what_names_it(install):
    install("cracked", "cracked = cracked:Thing", "import a_module_that_is_missing")
    assert create({"binary": {"column": "y"}}).columns == ("y",)
    with pytest.raises(kmm.KmmError, match=r"package cracked failed to load.*a_module_that_is_missing"):
        registry.lookup("cracked")


def test_an_entry_point_may_name_a_whole_module(install):
    install("bundle", "bundle = bundle", "import kmm\n@kmm.register('clip')\nclass Clip(kmm.Preparer): ...")
    assert registry.lookup("clip", "preparer").__name__ == "Clip"
    assert registry.package_of("clip") == "bundle"


def test_a_duplicate_name_is_an_error(install):
    with pytest.raises(kmm.KmmError, match="Two plugins are named 'mice'"):
        kmm.register("mice")(type("Mine", (kmm.Preparer,), {}))
    install("rival", "scale = rival:Scale")
    with pytest.raises(kmm.KmmError, match="both offer 'scale'"):
        registry.lookup("scale")


@pytest.mark.parametrize(
    ("component", "role", "expected"),
    [
        ("mise", "preparer", "Did you mean 'mice'"),
        ("mice", "source", "role preparer"),
        ({"mice": {"imputation": 5}}, None, "Did you mean 'imputations'"),
        ({"mice": {"imputations": "many"}}, None, "mice.imputations: should be a valid integer"),
        ({"words": {"language": "duch"}}, None, "Did you mean 'dutch'"),
        ("binary", None, "needs the setting 'column'"),
        ("os.system", None, "no plugin named"),
    ],
)
def test_the_constructor_is_the_schema(component, role, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        create(component, role)
