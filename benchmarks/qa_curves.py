"""Real data: each strategy's curve from the pretrained model, and how well scores detect wrong answers."""

from itertools import pairwise, product

import pandas as pd
from common import arguments, once, parse, show
from qa_data import SIZES, TASK, divide, fit, new_learner, pick, scores, splits
from sklearn.metrics import roc_auc_score

from alloop.acquisition.registry import load_strategy

CURVE_SAMPLES, DETECTION_SAMPLES = 30, 100
DETECTORS = ("least-confidence", "entropy", "margin", "dropout-entropy", "bald", "mc-variance")


def replay(learner, pool, arm, budgets, seed, folder):
    """Labels the pool round by round, and saves each round's model."""
    model, labeled = learner.starting_model(), pool[:0]
    strategy, _, select = arm.partition(":")
    for had, budget in pairwise((0, *budgets)):
        picks = pick(learner, model, pool.drop(labeled.index), budget - had, strategy, select or None, seed)
        labeled = pd.concat([labeled, picks])
        model = fit(learner, labeled, seed)
        model.save(folder / str(budget))
    return labeled["id"].tolist()


def score(learner, folder, items):
    return scores((learner.load(folder) if folder else learner.starting_model()).predict(items), items)


def detection(learner, folder, items):
    """Each score's AUROC for the same mistakes: the model's answers that are not an exact match."""
    model = learner.load(folder)
    model.samples = DETECTION_SAMPLES
    wrong = TASK.item_scores(model.predict(items)["value"].tolist(), items)["exact_match"] < 1
    samples = model.sampler(DETECTION_SAMPLES, 0)(items)
    doubts = {"plain span probability": -model.answers(items, model.decoder(0, 0))["confidence"]}
    doubts |= {name: load_strategy(name).score(samples) for name in DETECTORS}
    return {name: roc_auc_score(wrong, doubt) for name, doubt in doubts.items()}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--sets", nargs="+", default=list(SIZES))
    parser.add_argument(
        "--strategies", nargs="+", default=["random", TASK.default_strategy], help="NAME or NAME:SELECT"
    )
    parser.add_argument("--budgets", type=int, nargs="+", default=[250, 500, 1000])
    parser.add_argument("--train-layers", type=int, default=0)
    parser.add_argument(
        "--second-split", action="store_true", help="take another validation split out of the pool"
    )
    parser.add_argument("--no-detection", action="store_true", help="leave out the scores' AUROC")
    parser.add_argument("--seeds", type=int, default=3)
    options = parse(parser)
    budgets, layers = options.budgets, options.train_layers
    learner = new_learner(
        options, {"model.samples": CURVE_SAMPLES, "model.cache_gb": 40, "model.train_layers": layers}
    )
    work = options.work / ("qa-curves" + "-second" * options.second_split)
    work /= "-".join(map(str, [layers, *budgets]))
    data = {name: splits(options.data, name) for name in options.sets}
    if options.second_split:
        data = {name: divide(first.pool, first.test, name) for name, first in data.items()}
    points, detectors = [], []
    for seed, name, strategy in product(range(options.seeds), options.sets, options.strategies):
        items, root = getattr(data[name], options.split), work / name
        folder, result = root / f"{strategy}-{seed}".replace(":", "-"), f"{options.split}.json"
        once(folder / "picks.json", replay, learner, data[name].pool, strategy, budgets, seed, folder)
        run = {"set": name, "strategy": strategy, "seed": seed}
        points.append(
            run | {"labels": 0} | once(work.parent / f"{name}-{result}", score, learner, None, items)
        )
        for budget in budgets:
            model = folder / str(budget)
            points.append(run | {"labels": budget} | once(model / result, score, learner, model, items))
        print(points[-1], flush=True)
        if strategy == "random" and not options.no_detection:  # a model that no score had a part in
            detectors.append(
                {"set": name} | once(folder / f"auroc-{result}", detection, learner, model, items)
            )

    for metric, summary in [("F1", "mean"), ("EM", "mean"), ("F1", "std")][: 1 + options.seeds]:
        table = pd.DataFrame(points).pivot_table(metric, ["set", "strategy"], "labels", summary)
        show(f"{metric} on {options.split}, {summary} of {options.seeds} seeds", table)
    if detectors:
        show(f"AUROC at {budgets[-1]:,} random labels", pd.DataFrame(detectors).groupby("set").mean().T)


if __name__ == "__main__":
    main()
