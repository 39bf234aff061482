"""Measures the time and peak memory of whole commands, on pools of 100,000 and 1,000,000 synthetic texts.

The figures are in docs/results-speed.md.
"""

import pandas as pd
from lib.large_pools import fill_cache, held_out_rows, synthetic_pool
from lib.options import arguments, parse, sized
from lib.projects import fresh, write_settings
from lib.results import once, show
from lib.timing import run_command

K = sized(5000, 20)
STEPS = ["predict", "route", "acquire on Ray", "acquire", "status"]  # `init` and `retrain` always run


def measure(options, encoder, size):
    name, results = f"scale-{encoder}-{size}", options.work / "scale"
    folder = options.work / name

    def init():
        write_settings(options, fresh(options, name), {"model.cache": "cache"})
        rows = synthetic_pool(options, size)
        rows.insert(0, "id", [f"item-{number}" for number in range(len(rows))])
        rows.to_csv(folder / "items.csv", index=False)
        held_out_rows(options).to_csv(folder / "test.csv", index=False)
        return run("init", folder / "items.csv", "--test", folder / "test.csv", "--encoder", encoder)

    def retrain():
        if encoder != "ngram":
            fill_cache(options, folder / "cache", size)
        return run("retrain")

    def run(*words):
        return run_command(*words, "-C", folder)

    steps = {
        "init": init,
        "retrain": retrain,
        "predict": lambda: run("predict", "--out", folder / "predicted.csv"),
        "route": lambda: run("route", "--target-accuracy", 0.9, "--out", folder / "routed.csv"),
        "acquire on Ray": lambda: run("acquire", "--k", K, "--dry-run", "--ray", "local"),
        "acquire": lambda: run("acquire", "--k", K, "--to", folder / "batch.csv"),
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
    parser.add_argument("--sizes", nargs="+", type=int, default=sized([100_000, 1_000_000], [200]))
    parser.add_argument("--encoders", nargs="+", choices=["ngram", "auto"], default=["ngram", "auto"])
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS)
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
