"""Measures how much of the gain from picking carries over to a stronger model that is trained at the end.

The quick default model picks (`picks`), or the labels are random (`random`), or the stronger model picks for
itself (`own`). The figures are in docs/results-starting.md.
"""

import pandas as pd
from lib.campaigns import Campaign
from lib.data import at_most, read, with_text
from lib.options import arguments, parse, sized
from lib.projects import accuracy, workspace_in
from lib.results import once, show

from alloop.models.encoders.named import LARGER_SENTENCES
from alloop.settings import SETTINGS_FILE, settings_text

# For each set: the sizes of its pool, batch and test set, and the numbers of labels at which it is scored.
SETS = {"banking77": (10_003, 250, 3080, (1000, 2500)), "20newsgroups": (11_314, 500, 7532, (2500,))}
SETS = sized(SETS, {"banking77": (60, 20, 40, (20,))})
STRONGER = {"model.encoder": LARGER_SENTENCES, "model.ngrams": True}


def run(options, name, seed, arm):
    size, k, tested, budgets = SETS[name]
    pool, test = (with_text(read(options, name, split)) for split in ("train", "test"))
    pool, test = at_most(pool, size), at_most(test, tested)
    init = {"labels": sorted(set(pool["label"])), "test_size": 0, "seed": seed}
    changes = STRONGER if arm == "own" else None  # the stronger model picks for itself
    campaign, scores = Campaign.of_rows(options, pool[["id", "text"]], pool["label"], changes, **init), {}
    quick, folder = campaign.workspace, campaign.workspace.folder.root
    usual = (folder / SETTINGS_FILE).read_text()
    for labels in range(k, budgets[-1] + 1, k):
        campaign.round(k, control=1.0 if arm == "random" else 0.2)
        if labels not in budgets:
            continue
        (folder / SETTINGS_FILE).write_text(settings_text(folder, STRONGER))
        strong = workspace_in(folder).trials().fit(quick.snapshot.training_items)
        (folder / SETTINGS_FILE).write_text(usual)
        for kind, model in [("quick", quick.model()), ("stronger", strong)]:
            scores[f"{kind} at {labels}"] = 100 * accuracy(model, quick.task, test)
    return scores


def main():
    parser = arguments(__doc__, ["picks", "random", "own"])
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--seeds", type=int, default=sized(3))
    options = parse(parser)
    for name in options.sets:
        for arm in options.parts:
            runs = [
                once(options.work / "stronger" / f"{name}-{arm}-{seed}.json", run, options, name, seed, arm)
                for seed in range(options.seeds)
            ]
            show(f"{name}, {arm}", pd.DataFrame(runs).agg(["mean", "min", "max"]))


if __name__ == "__main__":
    main()
