"""Checks the groups that `shares FILE` shows as unlike anything labelled, with and without a new kind.

Each seed holds one class out of a training file, and runs the real loop on a pool of the others. The files
are made of further items, mixed with the held-out class or with another set's texts. The figures are in
docs/new-items.md.
"""

import time

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign
from lib.data import read, shuffled
from lib.options import arguments, parse, sized
from lib.results import once, show

from alloop.files.read import Input
from alloop.loop.intake.user_files import open_file
from alloop.loop.unlike import unlike_groups

# The constants were chosen on lower seeds, with the other half of Banking77's classes and two of TREC-6's.
FIRST_SEED, TUNED_ON = 100, ("description", "location")
OTHER_SET = {"banking77": "trec6", "trec6": "banking77"}
POOL, FILE, SMALL_FILE = sized(2500, 60), sized(1500, 60), sized(200, 20)
BATCHES = sized([(100, 3), (300, 3)], [(30, 1)])  # The seeds take these sizes and numbers of batches in turn.


def held_out_class(name, rows, seed):
    sizes = rows["label"].value_counts().sort_index()
    sizes = sizes[1::2] if name == "banking77" else sizes.drop(list(TUNED_ON), errors="ignore")
    enough = sizes.index[sizes >= FILE // 10]
    return enough[seed % len(enough)]


def judged(workspace, usual, new):
    """Look for groups in a file of these rows, and compare them with the `new` ones."""
    file = open_file(Input.of(pd.concat([new, usual])[["text"]]), workspace.task)
    started, groups = time.process_time(), unlike_groups(workspace, file)
    # A group is of the new kind if most of the items that it would send are.
    purities = [np.isin(group.to_send, file.rows["key"][: len(new)]).mean() for group in groups]
    right = [(group, purity) for group, purity in zip(groups, purities, strict=True) if purity > 0.5]
    return {
        "shows the kind": bool(right),
        "shows another group": len(right) < len(groups),
        "groups of the kind": len(right) or None,
        "shown size over true size": sum(group.items for group, _ in right) / len(new) if right else None,
        "picks of the kind": np.mean([purity for _, purity in right]) if right else None,
        "seconds": time.process_time() - started,
    }


def run(options, name, encoder, seed):
    rows, others = (shuffled(read(options, each, "train"), seed) for each in (name, OTHER_SET[name]))
    is_new = rows["label"] == held_out_class(name, rows, seed)
    pool, rest = rows[~is_new][:POOL], rows[~is_new][POOL:]
    init = {"labels": sorted(set(pool["label"])), "encoder": encoder, "test_size": 0}
    campaign = Campaign.of_rows(
        options, pool[["text"]], pool["label"], NO_PREANNOTATION | {"seed": seed}, **init
    )
    campaign.label(*BATCHES[seed % len(BATCHES)])
    mixes = {
        "nothing new": (rest[:FILE], rest[:0]),
        "nothing new, small file": (rest[-SMALL_FILE:], rest[:0]),
        "5% a new class": (rest[: FILE - FILE // 20], rows[is_new][: FILE // 20]),
        "10% a new class": (rest[: FILE - FILE // 10], rows[is_new][: FILE // 10]),
        "5% another set": (rest[: FILE - FILE // 20], others[: FILE // 20]),
    }
    found = {mix: judged(campaign.workspace, *parts) for mix, parts in mixes.items()}
    return found | {"the pool": {"shows another group": bool(unlike_groups(campaign.workspace, None))}}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(OTHER_SET), default=list(OTHER_SET))
    parser.add_argument(
        "--encoders", nargs="+", choices=["ngram", "auto"], default=sized(["auto"], ["ngram"])
    )
    parser.add_argument("--seeds", type=int, default=sized(8))
    options = parse(parser)
    runs = [
        {"set": name, "encoder": encoder, "file": mix} | figures
        for name in options.sets
        for encoder in options.encoders
        for seed in range(FIRST_SEED, FIRST_SEED + options.seeds)
        for mix, figures in once(
            options.work / "unlike" / f"{name}-{encoder}-{seed}.json", run, options, name, encoder, seed
        ).items()
    ]
    table = pd.DataFrame(runs).set_index(["set", "encoder", "file"]).astype(float)
    show("Means over the seeds", table.groupby(level=[0, 1, 2], sort=False).mean())


if __name__ == "__main__":
    main()
