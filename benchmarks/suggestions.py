"""Measures what a source of suggestions adds to 300 labels, through the real loop.

`none` has no source. `confused` is synthetic: it is right three times in four, and otherwise wrong in one of
two ways for each class. `shuffled` is synthetic too, and tells nothing. `zero-shot` is model-labelled, by
Flan-T5's likelihood of each class's name, and runs only when `--parts` names it. The figures are in
docs/results-starting.md.
"""

import numpy as np
import pandas as pd
import torch
from lib.campaigns import Campaign
from lib.data import at_most, read, shuffled
from lib.options import arguments, parse, sized
from lib.projects import accuracy, workspace_in
from lib.results import once, show

from alloop import Project

SETS = sized(("banking77", "trec6", "ag_news"), ("trec6",))
POOL, SCORED, K, ROUNDS = sized(4000, 60), sized(1400, 30), sized(100, 20), sized(3)
ZERO_SHOT = "google/flan-t5-small"
PROMPTS = {"ag_news": "{}\nIs this news about {}?", "trec6": "{}\nWhat does this question ask for: {}?"}


def splits(options, name):
    rows = shuffled(read(options, name, "train"))
    scored = read(options, name, "test") if options.split == "test" else rows[POOL:]
    return rows[:POOL], at_most(scored, SCORED)


@torch.no_grad()
def zero_shot(name, texts, classes):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(ZERO_SHOT),
        AutoModelForSeq2SeqLM.from_pretrained(ZERO_SHOT),
    )
    firsts, found = [tokenizer(each).input_ids[0] for each in classes], []
    for start in range(0, len(texts), 32):
        prompts = [
            PROMPTS[name].format(text[:200], " or ".join(classes)) for text in texts[start : start + 32]
        ]
        inputs = tokenizer(prompts, padding=True, return_tensors="pt")
        logits = model(**inputs, decoder_input_ids=torch.zeros(len(prompts), 1, dtype=torch.int64)).logits
        found += logits[:, 0, firsts].softmax(1).tolist()
    return found


def suggested(options, name, rows, kind, seed):
    random, classes = np.random.default_rng(seed), sorted(set(rows["label"]))
    if kind == "zero-shot":
        path = options.work / "suggestions" / f"{name}-zero-shot.json"
        probs = np.array(once(path, zero_shot, name, rows["text"].tolist(), classes))
        return rows.assign(label=np.array(classes)[probs.argmax(1)], confidence=probs.max(1))
    if kind == "shuffled":
        return rows.assign(label=random.permutation(rows["label"].to_numpy()))
    mistakes = {
        each: random.permutation([other for other in classes if other != each])[:2] for each in classes
    }
    rates = dict(zip(classes, random.permutation(np.linspace(0.05, 0.45, len(classes))), strict=True))
    said = [
        random.choice(mistakes[each], p=[0.8, 0.2]) if random.random() < rates[each] else each
        for each in rows["label"]
    ]
    return rows.assign(label=said)


def run(options, name, kind, seed):
    pool, scored = splits(options, name)
    init = {"labels": sorted(set(pool["label"])), "test_size": 0, "seed": seed}
    campaign, scores = Campaign.of_rows(options, pool[["id", "text"]], pool["label"], **init), {}
    if kind != "none":
        said = suggested(options, name, pd.concat([pool, scored], ignore_index=True), kind, seed)
        scores["source"] = 100 * float(np.mean(said["label"][POOL:].to_numpy() == scored["label"].to_numpy()))
        Project(folder := campaign.workspace.folder.root).add(said[:POOL], suggestions=kind)
        campaign.workspace = workspace_in(folder)
    for _ in range(ROUNDS):
        campaign.round(K)
    return scores | {"model": 100 * accuracy(campaign.workspace.model(), campaign.workspace.task, scored)}


def main():
    parser = arguments(__doc__, ["none", "confused", "shuffled", "zero-shot"])
    parser.set_defaults(parts=["none", "confused", "shuffled"])
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=sized(3))
    options = parse(parser)
    for name in options.sets:
        table = pd.DataFrame(
            once(options.work / "suggestions" / f"{name}-{kind}-{seed}.json", run, options, name, kind, seed)
            | {"kind": kind}
            for kind in options.parts
            for seed in range(options.seeds)
        )
        show(name, table.groupby("kind", sort=False).agg(["mean", "std"]))


if __name__ == "__main__":
    main()
