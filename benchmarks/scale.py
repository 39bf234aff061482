"""Time and peak memory of whole commands, on pools of 100,000 and 1,000,000 synthetic texts. Resumable."""

import numpy as np
import pandas as pd
from common import arguments, fresh, once, parse, read, run_command, show, write_settings

from alloop.hashing import digests
from alloop.models.encoders.frozen import EncoderSpec, FrozenEncoder
from alloop.models.encoders.transformer import SHARD_ITEMS
from alloop.settings import ModelSettings

LABELS, TEST_ITEMS = 1000, 500


def _sources(options):
    rows = read(options, "banking77", "train")
    return rows[rows["label"].isin(sorted(set(rows["label"]))[:20])].sample(frac=1, random_state=0)


def _spliced(sources, size):
    """Each text, with the two that it is made of."""
    words = [text.split() for text in sources["text"]]
    pairs = np.random.default_rng(0).integers(len(words), size=(2 * size, 2))
    made = {" ".join(words[a][:7] + words[b][-5:]): (a, b) for a, b in pairs.tolist()}
    return list(made)[:size], np.array(list(made.values())[:size])


def synthetic_pool(options, size):
    """Twenty of Banking77's classes. An unlabeled item is the start of one text and the end of another."""
    sources = _sources(options)
    return pd.concat(
        [sources[["text", "label"]][:LABELS], pd.DataFrame({"text": _spliced(sources, size)[0]})]
    )


def fill_cache(options, folder, size):
    """Synthetic vectors, each between those of its text's two sources. `speed.py` times the encoder."""
    transformer = FrozenEncoder(EncoderSpec.of(ModelSettings()), folder, folder / "cache").transformer
    sources = _sources(options)
    real, (texts, pairs) = transformer.encode(sources["text"].tolist()).numpy(), _spliced(sources, size)
    noise = np.random.default_rng(0)
    for start in range(0, size, SHARD_ITEMS):
        rows = slice(start, start + SHARD_ITEMS)
        vectors = real[pairs[rows]].sum(1) + noise.normal(0, 0.03, (len(pairs[rows]), real.shape[1]))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        transformer.cache.add(digests(texts[rows]), vectors, np.zeros(len(vectors), bool))


def measure(options, encoder, size):
    name, results = f"scale-{encoder}-{size}", options.work / "scale"
    folder = options.work / name

    def init():
        write_settings(options, fresh(options, name), {"model.cache": "cache"})
        rows = synthetic_pool(options, size)
        rows.insert(0, "id", [f"item-{number}" for number in range(len(rows))])
        rows.to_csv(folder / "items.csv", index=False)
        _sources(options)[["text", "label"]][LABELS : LABELS + TEST_ITEMS].to_csv(
            folder / "test.csv", index=False
        )
        return run("init", folder / "items.csv", "--test", folder / "test.csv", "--encoder", encoder)

    def retrain():
        if encoder != "ngram":
            fill_cache(options, folder, size)
        return run("retrain")

    def run(*words):
        return run_command(*words, "-C", folder)

    steps = {
        "init": init,
        "retrain": retrain,
        "predict": lambda: run("predict", "--out", folder / "predicted.csv"),
        "route": lambda: run("route", "--target-accuracy", 0.9, "--out", folder / "routed.csv"),
        "acquire on Ray": lambda: run("acquire", "--k", 5000, "--dry-run", "--ray", "local"),
        "acquire": lambda: run("acquire", "--k", 5000, "--to", folder / "batch.csv"),
        "status": lambda: run("status"),
    }
    for step, command in steps.items():
        if step == "acquire on Ray" and encoder == "ngram":
            continue
        if step in ("init", "retrain") or step in options.steps:
            seconds, megabytes = once(results / f"{name}-{step}.json", command)
            print(f"{encoder}, {size:,}, {step}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
            yield {"encoder": encoder, "step": step, "items": size, "seconds": seconds, "MB": megabytes}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--encoders", nargs="+", choices=["ngram", "auto"], default=["ngram", "auto"])
    parser.add_argument(
        "--steps", nargs="*", default=["predict", "route", "acquire on Ray", "acquire", "status"]
    )
    options = parse(parser)
    rows = [
        row
        for encoder in options.encoders
        for size in options.sizes
        for row in measure(options, encoder, size)
    ]
    show("Whole commands", pd.DataFrame(rows).pivot(index=["encoder", "step"], columns="items"))


if __name__ == "__main__":
    main()
