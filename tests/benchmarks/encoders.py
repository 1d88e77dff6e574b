"""Frozen extraction beside each model's own library, from raw reports and image files: agreement, and CPU time.

python tests/benchmarks/encoders.py [NAME ...]      every family, or these names on the Hugging Face Hub

Both run in one process with one thread, timed after loading, on 62 Open-i reports and two odd notes, or 22 MILK10k
photographs and two chest films. It needs the transformers, sentence-transformers and timm that .ci/run installs.
"""

import os
import sys
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
from harness import real_data
from PIL import Image
from protocols import text_table

from kmm_image import VisionModel
from kmm_text import LanguageModel
from pretrained_references import reference

LANGUAGE_MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/bert_uncased_L-2_H-128_A-2",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]
VISION_MODELS = [
    "facebook/dinov2-small",
    "google/vit-base-patch16-224",
    "microsoft/resnet-50",
    "timm/resnet18.a1_in1k",
    "timm/densenet121.tv_in1k",
]
ODD_NOTES = ["  Patiënt heeft  pijn\top de borst;\r\nSpO₂ <90%, 38.5 °C ", "心不全 Ø 5 mm"]
BATCH = 8
torch, transformers = reference("torch"), reference("transformers")


def text_rival(name):
    """Notes of like length share a batch, as in sentence-transformers."""
    if name.startswith(("sentence-transformers/", "intfloat/")):
        model = reference("sentence_transformers").SentenceTransformer(name, device="cpu")
        return lambda notes: model.encode(notes, batch_size=BATCH)
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)

    def vectors(notes):
        order, result = np.argsort([len(note) for note in notes]), np.zeros((len(notes), model.config.hidden_size))
        for rows in np.array_split(order, -(-len(notes) // BATCH)):
            pieces = tokenizer([notes[row] for row in rows], padding=True, return_tensors="pt")
            states, real = model(**pieces).last_hidden_state, pieces["attention_mask"][..., None]
            by_mean = getattr(model.config, "classifier_pooling", None) == "mean"
            result[rows] = (states * real).sum(1) / real.sum(1) if by_mean else states[:, 0]
        return result

    return vectors


def image_rival(name):
    if name.startswith("timm/"):
        timm = reference("timm")
        model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

        def batch(images):
            return model(torch.stack([prepare(image) for image in images]))
    else:
        prepare = transformers.AutoImageProcessor.from_pretrained(name)
        model = transformers.AutoModel.from_pretrained(name)

        def batch(images):
            outputs = model(**prepare(images, return_tensors="pt"))
            return outputs.last_hidden_state[:, 0] if "vit" in name else outputs.pooler_output.flatten(1)

    def vectors(paths):
        parts = np.array_split(paths, -(-len(paths) // BATCH))
        return np.concatenate([batch([Image.open(path).convert("RGB") for path in part]) for part in parts])

    return vectors


def timed(vectors, items):
    """Return the vectors, the CPU seconds that they took, and those of a first call, which may load the model."""
    start = time.process_time()
    vectors(items[:2])
    warm = time.process_time()
    return vectors(items), time.process_time() - warm, warm - start


def compare(name, encoder, rival, items):
    ours, seconds, loading = timed(lambda some: np.concatenate(list(encoder.extract(some))), items)
    with torch.inference_mode():
        theirs, their_seconds, _ = timed(rival, items)
    cosine = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    speeds = f"{len(items) / seconds:.1f} a second against {len(items) / their_seconds:.1f}"
    print(
        f"{name}: lowest cosine {cosine.min():.6f}; {speeds}, {their_seconds / seconds:.2f}x; loading {loading:.0f} s",
        flush=True,
    )
    assert cosine.min() >= 0.999


if __name__ == "__main__":
    reports = text_table("openi/indiana_reports.csv")[:62]
    notes = [*ODD_NOTES, *(reports["findings"] + " " + reports["impression"])]
    photos = [
        *sorted(real_data().glob("milk10k/images/*"))[:22],
        *sorted(real_data().glob("covid-hannover/jpg/*"))[:2],
    ]
    for name in sys.argv[1:] or LANGUAGE_MODELS + VISION_MODELS:
        if name in VISION_MODELS or name.startswith("timm/"):
            compare(name, VisionModel(name), image_rival(name), list(map(str, photos)))
        else:
            compare(name, LanguageModel(name), text_rival(name), notes)
