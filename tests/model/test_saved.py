import io
import zipfile

import numpy as np
import pytest

import kmm
from invented_cohorts import fitted, small_recipe, visits
from kmm.base.archive import read_state, write_state


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    data = visits()
    data.loc[data["patient"] == "p00001", ["note", "ward"]] = ["zyzzyva effusion", "quagga"]
    data.loc[data["patient"] == "p00002", "marker"] = 1.23456789
    changes = {"inputs__clinical__prepare": ["mice"], "train__blend": True, "evaluate__baselines": True}
    model, _ = fitted(small_recipe(**changes), data)
    path = tmp_path_factory.mktemp("saved") / "model.kmm"
    model.save(path)
    return model, path


def test_the_saved_model_is_the_blend_that_was_fitted(saved):
    model, path = saved
    new = visits(30, seed=1).drop(columns="event")
    assert len(model.blend.members) == 3
    assert kmm.load(path).predict(new)["risk"].to_numpy() == pytest.approx(model.predict(new)["risk"], abs=1e-6)


def test_it_holds_nothing_of_any_one_patient(saved):
    content = saved[1].read_bytes()
    assert b"effus" in content
    assert not any(secret in content for secret in (b"zyzzyv", b"quagga", b"p0000", b"v0000", b"1.23456789"))
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(saved[1]).namelist()} == {"json", "npy"}


def test_damaged_and_foreign_files_are_refused_by_name(saved, tmp_path):
    content = saved[1].read_bytes()
    foreign = io.BytesIO()
    with zipfile.ZipFile(foreign, "w") as archive:
        archive.writestr("state.json", "{}")
    flipped = content.replace(b'"thresholds": {"": 0.', b'"thresholds": {"": 1.')
    for bad in (b"", b"id,risk\n", content[:-100], flipped, foreign.getvalue()):
        (tmp_path / "other.kmm").write_bytes(bad)
        with pytest.raises(kmm.KmmError, match=r"other\.kmm is (damaged|not a kmm model)"):
            kmm.load(tmp_path / "other.kmm")


def test_a_pickle_inside_is_never_run(saved, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with zipfile.ZipFile(saved[1]) as source, zipfile.ZipFile(tmp_path / "model.kmm", "w") as target:
        for name in source.namelist():
            with target.open(name, "w") as member:
                np.save(member, np.array([Touch()])) if name == "0.npy" else member.write(source.read(name))
    with pytest.raises(kmm.KmmError, match="damaged"):
        kmm.load(tmp_path)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"format": 99}, "Upgrade kmm"), ({"plugins": {"gone": "kmm-gone"}}, "'gone'.*Install the package kmm-gone")],
)
def test_what_a_model_needs_is_named(saved, tmp_path, change, expected):
    write_state(tmp_path / "model.kmm", read_state(saved[1], "") | change)
    with pytest.raises(kmm.KmmError, match=expected):
        kmm.load(tmp_path)
