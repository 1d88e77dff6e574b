"""Note and film features against transformers and timm, and a second run against the first.

python tests/benchmarks/features.py [--notes N] [--films N] [--bert NAME]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import compare, measure

sys.path.insert(0, str(Path(__file__).parents[1]))
from pretrained_references import DENSENET, film, records, reference

REPORT = (
    "The patient was admitted with dyspnea and treated with furosemide 40 mg daily . No effusion , pneumothorax or "
    "consolidation is seen . Creatinine remained stable at 1.2 , and she was discharged home in good condition ."
)


def write_notes(folder, count):
    """Lengths run from a short report to a discharge summary of several chunks."""
    random = np.random.default_rng(0)
    notes = [" ".join(random.choice(REPORT.split(), 5 + int(random.lognormal(5.3, 1)) % 3000)) for _ in range(count)]
    (folder / "text.json").write_text(json.dumps(notes))


def write_films(folder, count):
    from PIL import Image

    picture, paths = film(0, 3000, 2500), [str(folder / f"{number}.jpg") for number in range(count)]
    for number, path in enumerate(paths):
        Image.fromarray(np.roll(picture, 7 * number, axis=0)).save(path, quality=95)
    (folder / "image.json").write_text(json.dumps(paths))


def with_kmm(kind, items, weights):
    from kmm.features.vector_store import extract
    from kmm.toolkit.settings import create

    encoder = create({"bert" if kind == "text" else "densenet": {"weights": weights}})
    data = records(kind, [[item] for item in items])
    start = time.perf_counter()
    found = extract(encoder, data)
    vectors = found.matrix[found.frame["row"]]
    print(time.perf_counter() - start)
    return vectors


def with_transformers(kind, notes, weights):
    transformers, torch = reference("transformers"), reference("torch")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(weights)
    network = transformers.AutoModel.from_pretrained(weights).eval()
    chunks = tokenizer(notes, max_length=512, truncation=True, return_overflowing_tokens=True)["input_ids"]
    batches = [
        tokenizer.pad({"input_ids": chunks[at : at + 8]}, return_tensors="pt") for at in range(0, len(chunks), 8)
    ]
    with torch.inference_mode():
        return torch.cat([network(**batch).last_hidden_state[:, 0].clone() for batch in batches]).numpy()


def with_timm(kind, paths, weights):
    from PIL import Image

    timm, torch = reference("timm"), reference("torch")
    network = timm.create_model(f"hf-hub:{weights}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def read(batch):
        return torch.stack([transform(Image.open(path).convert("RGB")) for path in batch])

    loader = torch.utils.data.DataLoader(paths, 16, collate_fn=read, num_workers=2, multiprocessing_context="fork")
    with torch.inference_mode():
        return torch.cat([network(batch) for batch in loader]).numpy()


def side_by_side(work, folder, kind, weights, rival):
    from kmm.toolkit.pretrained import Checkpoint

    Checkpoint.find(weights, optional=["config.json", "vocab.txt", "tokenizer_config.json"])  # downloading is not timed

    def run(side):
        command = [sys.executable, __file__, "--side", side, folder, kind, weights]
        return measure(command, KMM_CACHE=str(folder / "cache")), np.load(folder / "vectors.npy")

    (first, ours), (second, _), (other, theirs) = run("kmm"), run("kmm"), run(rival)
    compare(f"{work}, {len(ours)} vectors", first, rival, other)
    print(f"  largest difference: {np.abs(ours - theirs).max():.1e}")
    print(f"  that stage again: {first.result:.1f} s, then {second.result:.2f} s, {first.result / second.result:.0f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=200)
    parser.add_argument("--films", type=int, default=500)
    parser.add_argument("--bert", default="google-bert/bert-base-cased")
    parser.add_argument("--side", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        side, folder, kind, weights = arguments.side
        items = json.loads(Path(folder, f"{kind}.json").read_text())
        run = {"kmm": with_kmm, "transformers": with_transformers, "timm": with_timm}[side]
        np.save(Path(folder, "vectors.npy"), run(kind, items, weights))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.notes:
            write_notes(folder, arguments.notes)
            side_by_side(f"{arguments.notes} invented notes", folder, "text", arguments.bert, "transformers")
        if arguments.films:
            write_films(folder, arguments.films)
            side_by_side(f"{arguments.films} invented 2,500 x 3,000 JPEGs", folder, "image", DENSENET, "timm")


if __name__ == "__main__":
    main()
