import json

import numpy as np
import pytest
from PIL import Image

import kmm
from invented_networks import tiny_densenet
from kmm.toolkit.layers import keras, ops
from kmm_image.augmentation import augmented
from kmm_image.densenet import DenseNet
from kmm_image.vision_files import VisionFiles
from kmm_image.vision_model import VisionModel
from pretrained_references import check_fine_tuning, film, records, reference

SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8, "initializer_range": 0.2}
CROPPED = "Bit", {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
BY_SHARE = "ConvNext", {"size": {"shortest_edge": 32}}
MODELS = {
    "vit": (SIZES | {"image_size": 32, "intermediate_size": 16}, "ViT", {"size": {"height": 32, "width": 32}}),
    "dinov2": (SIZES | {"image_size": 56}, *CROPPED),
    "dinov2_with_registers": (SIZES | {"image_size": 56, "use_swiglu_ffn": True}, *CROPPED),
    "resnet": ({"depths": [1, 1, 1, 1], "layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]}, *BY_SHARE),
    "convnext": ({"depths": [1, 1, 1, 1], "hidden_sizes": [4, 4, 4, 8]}, *BY_SHARE),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    Image.fromarray(film(0, 101, 70)).save(folder / "tall.jpg")
    Image.fromarray(np.stack([film(seed, 60, 93) for seed in range(3)], -1)).save(folder / "wide.png")
    return sorted(map(str, folder.iterdir()))


def publish(kind, folder, photos):
    """Save a model with random weights and a head, and return the vectors that transformers gives the photos."""
    transformers, torch = reference("transformers"), reference("torch")
    torch.manual_seed(0)
    sizes, processor, settings = MODELS[kind]
    network = transformers.AutoModelForImageClassification.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    for weight in network.parameters():  # no scale stays 1, and no bias 0
        weight.data += 0.01 * torch.randn_like(weight)
    network.eval().save_pretrained(folder)
    getattr(transformers, f"{processor}ImageProcessor")(**settings).save_pretrained(folder)
    prepare = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    with torch.no_grad():
        outputs = network.base_model(
            **prepare([Image.open(path).convert("RGB") for path in photos], return_tensors="pt")
        )
    return (outputs.last_hidden_state[:, 0] if kind == "vit" else outputs.pooler_output.flatten(1)).numpy()


@pytest.mark.parametrize("kind", ["dinov2_with_registers", "resnet", "convnext"])
def test_each_family_equals_transformers_from_the_file_on(kind, photos, tmp_path):
    expected, encoder = publish(kind, tmp_path, photos), VisionModel(str(tmp_path))
    assert (encoder._files.family is None) == (kind == "convnext")
    assert encoder.width == expected.shape[1]
    # transformers' own two ways to resize differ by a level in some pixels.
    tolerance = 2e-2 if kind == "convnext" else 1e-4
    assert np.concatenate(list(encoder.extract(photos))) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("kind", "part", "trained"),
    [("vit", {"last_layers": 1}, 16), pytest.param("dinov2", {"lora": 2}, 8, marks=pytest.mark.portable)],
)
def test_fine_tuning_starts_from_transformers_vectors(kind, part, trained, photos, tmp_path):
    expected = publish(kind, tmp_path, photos)
    encoder = VisionModel(str(tmp_path), trainable=part, augment=False)
    check_fine_tuning(encoder, records("image", [photos, []]), expected, tmp_path / "model.keras", rate=1e-3)
    assert len(encoder.trainable_weights) == trained


def test_a_model_of_timm_that_keras_hub_lacks_runs_frozen(photos, tmp_path):
    timm, torch = reference("timm"), reference("torch")
    network = timm.create_model("test_vit").eval()
    timm.models.save_for_hf(network, tmp_path, safe_serialization=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        states = network.forward_features(torch.stack([prepare(Image.open(path).convert("RGB")) for path in photos]))
        expected = network.forward_head(states, pre_logits=True).numpy()
    assert np.concatenate(list(VisionModel(str(tmp_path)).extract(photos))) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(kmm.KmmError, match="Leave trainable out"):
        VisionModel(str(tmp_path), trainable=True).checkpoint()


@pytest.mark.parametrize(
    ("stated", "settings"),
    [
        ({"size": 224}, (224, 1, "bilinear", "squeezed")),
        ({"size": 224, "feature_extractor_type": "ConvNextFeatureExtractor"}, (224, 0.875, "bicubic", "transformers")),
        ({"size": 384, "image_processor_type": "ConvNextImageProcessor"}, (384, 1, "bicubic", "squeezed")),
        (
            {"size": 256, "crop_size": 224, "image_processor_type": "DeiTImageProcessor"},
            (224, 0.875, "bicubic", "squeezed"),
        ),
        ({"size": {"height": 224, "width": 112}}, None),
        ({"size": 224, "image_processor_type": "MobileViTImageProcessor"}, None),
    ],
)
def test_older_and_odder_ways_to_state_the_preparation(tmp_path, stated, settings):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit", "patch_size": 16}))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": 0.5, "image_std": 0.5} | stated))
    files = VisionFiles(str(tmp_path), None, None)
    assert (files.family and tuple(files.pixels.all_settings().values())) == settings


def test_a_convolutional_network_has_last_layers_but_no_lora(tmp_path):
    encoder = DenseNet(tiny_densenet(tmp_path), size=32, trainable={"last_layers": 1})
    encoder.build(None)
    assert {weight.path.split("/")[-2][:6] for weight in encoder.trainable_weights} == {"stack4", "bn"}
    with pytest.raises(kmm.KmmError, match="LoRA updates attention"):
        DenseNet(str(tmp_path), trainable={"lora": 2}).build(None)


@pytest.mark.portable
def test_augmentation_moves_a_spot_a_little_and_never_to_the_other_side():
    images = np.zeros((64, 40, 40, 3), np.uint8)
    images[:, 18:22, 8:12] = 200
    changed = ops.convert_to_numpy(augmented(images, keras.random.SeedGenerator(0)))[..., 0]
    places = np.array([np.argwhere(image > 100).mean(0) for image in changed])
    assert np.abs(places - [19.5, 9.5]).max() < 5 and places.std(0).min() > 0.5
    assert 160 < changed.max((1, 2)).min() < changed.max() < 235
