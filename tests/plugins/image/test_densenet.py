import re

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import kmm
from kmm.features.vector_store import extract
from kmm_image.densenet import DenseNet
from kmm_image.pixels import Pixels
from pretrained_references import DENSENET, check_fine_tuning, film, records, reference


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    Image.fromarray(film(0, 301, 250)).save(folder / "tall.jpg")
    Image.fromarray(film(1)).save(folder / "wide.png")
    Image.fromarray(np.stack([film(seed, 300, 433) for seed in range(3)], -1)).save(folder / "with colour.jpg")
    return sorted(map(str, folder.iterdir()))


@pytest.fixture(scope="module")
def grey_network(tmp_path_factory):
    """A shallow DenseNet for one channel, saved under early torchvision's names with a prefix and no config."""
    timm, torch = reference("timm"), reference("torch")
    torch.manual_seed(0)
    network = timm.models.DenseNet(block_config=(1, 2, 1, 1), in_chans=1, num_classes=0)
    with torch.no_grad():
        network(torch.randn(4, 1, 32, 32))
    folder = tmp_path_factory.mktemp("weights")
    state = network.eval().state_dict()
    old = {"module." + re.sub(r"(layer\d+\.\w{4})(\d)", r"\1.\2", name): state[name].numpy() for name in state}
    save_file(old, folder / "chest.safetensors")
    return network, str(folder)


def timm_features(network, paths, mode, **preprocessing):
    transform, torch = reference("timm").data.create_transform(**preprocessing), reference("torch")
    with torch.no_grad():
        return network(torch.stack([transform(Image.open(path).convert(mode)) for path in paths])).numpy()


GREY = {"size": 33, "crop": 1, "interpolation": "bilinear", "mean": 0.5, "std": 0.3}
GREY_IN_TIMM = {"input_size": 33, "crop_pct": 1, "interpolation": "bilinear", "mean": [0.5], "std": [0.3]}


@pytest.mark.download
def test_the_default_equals_timm_from_the_file_on_whatever_the_batch(films):
    timm, encoder = reference("timm"), DenseNet()
    found = extract(encoder, records("image", [films]))
    vectors = found.matrix[found.frame["row"]]
    weights = {"file": str(encoder._files.weights)}
    network = timm.create_model(DENSENET.removeprefix("timm/"), True, pretrained_cfg_overlay=weights, num_classes=0)
    expected = timm_features(network.eval(), films, "RGB", **timm.data.resolve_model_data_config(network))
    assert vectors.shape == (3, 1024)
    assert vectors == pytest.approx(expected, abs=1e-3)
    assert next(encoder.extract(films[1:2]))[0] == pytest.approx(vectors[1], abs=1e-5)
    assert "ImageNet" in encoder.checkpoint()["corpus"]


@pytest.mark.portable
def test_one_channel_weights_from_a_folder_pooled_before_the_relu(films, grey_network):
    network, folder = grey_network
    before_relu = []
    hook = network.features.norm5.act.register_forward_pre_hook(
        lambda _, maps: before_relu.append(maps[0].mean((2, 3)))
    )
    timm_features(network, films[:2], "L", **GREY_IN_TIMM)
    hook.remove()
    found = np.concatenate(list(DenseNet(folder, **GREY, final_relu=False).extract(films[:2])))
    assert found.min() < 0
    assert found == pytest.approx(before_relu[0].numpy(), abs=1e-4)


@pytest.mark.portable
def test_fine_tuning(films, grey_network, tmp_path):
    network, folder = grey_network
    expected = timm_features(network, [films[0], films[1], films[0]], "L", **GREY_IN_TIMM)
    data = records("image", [films[:2], [], films[:1]])
    check_fine_tuning(DenseNet(folder, **GREY, trainable=True, augment=False), data, expected, tmp_path / "model.keras")


def test_normalisation_is_never_guessed(films, grey_network):
    with pytest.raises(kmm.KmmError, match="settings mean and std"):
        list(DenseNet(grey_network[1]).extract(films))


def test_pixels_are_read_when_asked_for_and_in_order(films):
    pixels = Pixels(size=32).transform(records("image", [[*films, "absent.png"]])).arrays["pixels"]
    alone = np.concatenate([pixels[np.array([step])] for step in range(3)])
    assert (alone.shape, alone.dtype) == ((3, 32, 32, 3), np.uint8)
    assert np.array_equal(list(Pixels(size=32).squares(films * 2, ahead=2)), [*alone, *alone])
    with pytest.raises(kmm.KmmError, match=r"absent\.png"):
        pixels[np.array([3])]
