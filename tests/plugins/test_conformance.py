from importlib.metadata import entry_points
from importlib.util import find_spec

import pytest

import kmm
from kmm.base.registry import lookup
from kmm.toolkit.layers import keras

PRETRAINED = {"bert": {"weights": "google/bert_uncased_L-2_H-128_A-2"}, "densenet": {"size": 32}}
SMALL = {"width": 16}
CHECKS = {"encoder": kmm.testing.check_encoder, "fusion": kmm.testing.check_fusion}
BUILT_IN = [entry.name for entry in entry_points(group="kmm.plugins") if entry.dist.name == "kmm"]
LAYERS = [name for name in BUILT_IN if name not in PRETRAINED and lookup(name).role in CHECKS]


@pytest.mark.portable
@pytest.mark.parametrize("name", LAYERS)
def test_built_in_layer_conforms(name):
    cls = lookup(name)
    if "spektral" in name and not find_spec("spektral"):
        pytest.skip("Spektral is not installed")
    if keras.backend.backend() not in (getattr(cls, "backends", None) or [keras.backend.backend()]):
        pytest.skip(f"{name} does not run on this backend")
    CHECKS[cls.role](cls, **{key: value for key, value in SMALL.items() if key in cls.parameters()})


@pytest.mark.download
@pytest.mark.parametrize("name", PRETRAINED)
def test_fine_tuned_encoder_conforms(name):
    kmm.testing.check_encoder(lookup(name), trainable=True, **PRETRAINED[name])
