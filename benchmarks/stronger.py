"""Picks by the quick model, and a stronger one trained on them at the end. Resumable."""

import pandas as pd
from common import arguments, once, parse, read, show
from rare import Campaign

from alloop.loop.workspace import Workspace
from alloop.models.encoders.named import LARGER_SENTENCES
from alloop.settings import SETTINGS_FILE, settings_text
from alloop.store.folder import Folder

# Each set's pool, batch, test items and budgets.
SETS = {"banking77": (10_003, 250, 3080, (1000, 2500)), "20newsgroups": (11_314, 500, 7532, (2500,))}
STRONGER = {"model.encoder": LARGER_SENTENCES, "model.ngrams": True}


def run(options, name, seed, arm):
    size, k, tested, budgets = SETS[name]
    pool, test = (
        read(options, name, split).loc[lambda rows: rows["text"].str.strip() != ""]
        for split in ("train", "test")
    )
    pool, test = (
        pool.sample(min(size, len(pool)), random_state=0),
        test.sample(min(tested, len(test)), random_state=0),
    )
    init = {"labels": sorted(set(pool["label"])), "test_size": 0, "seed": seed}
    changes = STRONGER if arm == "own" else None  # the stronger model picks for itself
    campaign, scores = Campaign(options, "stronger", pool[["id", "text"]], pool["label"], changes, **init), {}
    quick, folder = campaign.workspace, campaign.project.folder
    usual = (folder / SETTINGS_FILE).read_text()
    for labels in range(k, budgets[-1] + 1, k):
        campaign.round(k, control=1.0 if arm == "random" else 0.2)
        if labels not in budgets:
            continue
        (folder / SETTINGS_FILE).write_text(settings_text(folder, STRONGER))
        strong = Workspace(Folder(folder)).trials().fit(quick.snapshot.training_items)
        (folder / SETTINGS_FILE).write_text(usual)
        for kind, model in [("quick", quick.model()), ("stronger", strong)]:
            said = model.predict_all(test)["value"].map(quick.task.classes.names)
            scores[f"{kind} at {labels}"] = 100 * float((said == test["label"]).mean())
    return scores


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--strategies", nargs="+", default=["picks", "random", "own"])
    options = parse(parser)
    for name in options.sets:
        for arm in options.strategies:
            runs = [
                once(options.work / "stronger" / f"{name}-{arm}-{seed}.json", run, options, name, seed, arm)
                for seed in range(options.seeds)
            ]
            show(f"{name}, {arm}", pd.DataFrame(runs).agg(["mean", "min", "max"]))


if __name__ == "__main__":
    main()
