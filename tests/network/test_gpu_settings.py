"""What kmm asks of a GPU. These tests need none: they read the settings."""

import os
from unittest.mock import Mock

import pytest

import kmm
from invented_cohorts import finish, start
from kmm.network import backend, devices


@pytest.mark.portable
def test_several_devices_are_never_the_cpu_in_silence(caplog):
    if devices.current().kind != "cpu":
        pytest.skip("there is a GPU")
    with pytest.raises(kmm.KmmError, match=r"finds no GPU.*cpu:4|trains on one device"), devices.use(4):
        pass
    devices.Wanted.parse("all").check("cpu")
    assert "finds no GPU" in caplog.text
    with pytest.raises(kmm.KmmError, match="there is a GPU"):
        devices.Wanted.parse("cpu:2").check("gpu")


@pytest.mark.parametrize("given", [0, 65, "cpu:0", "cpu:all", "gpu:2", "²", 1.5])
def test_other_numbers_of_devices_are_refused(given):
    with pytest.raises(kmm.KmmError, match="devices should be"):
        devices.Wanted.parse(given)


def test_tensorflow_on_a_gpu_is_deterministic_in_full_precision_and_takes_memory_as_needed(monkeypatch):
    if backend.name() != "tensorflow":
        pytest.skip("this is about TensorFlow")
    from kmm.network.on_tensorflow import devices as on_tensorflow

    config = Mock(list_physical_devices=lambda kind: ["a GPU"])
    config.experimental.get_device_details.return_value = {"compute_capability": (9, 0)}
    monkeypatch.setattr(on_tensorflow, "tf", Mock(config=config, distribute=on_tensorflow.tf.distribute))
    assert on_tensorflow.TensorFlowDevices(devices.Wanted(1), clustered=False).kind == "gpu"
    config.experimental.enable_tensor_float_32_execution.assert_called_once_with(False)
    config.experimental.enable_op_determinism.assert_called_once()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


def test_jax_is_deterministic_beside_the_users_own_flags():
    pytest.importorskip("jax")
    code = """
import os
from kmm.network import backend
for flags in (os.environ["XLA_FLAGS"], "", "--xla_gpu_deterministic_ops=false", "flags.txt"):
    os.environ["XLA_FLAGS"] = flags
    backend.import_keras()
    print(os.environ["XLA_FLAGS"])
"""
    own, added = "--xla_force_host_platform_device_count=2", "--xla_gpu_deterministic_ops=true"
    printed, _ = finish(start("-c", code, KERAS_BACKEND="jax", XLA_FLAGS=own))
    assert printed.splitlines() == [f"{own} {added}", added, "--xla_gpu_deterministic_ops=false", "flags.txt"]
