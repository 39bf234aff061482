"""How well each score finds wrong answers, and why the paper's MC variance does not."""

from itertools import product

import numpy as np
import pandas as pd
from common import arguments, once, parse, show
from qa_data import SETS, TASK, fit, new_learner, pick, splits
from sklearn.metrics import roc_auc_score

from alloop.acquisition.registry import load_strategy

SAMPLES = 100
SCORES = ("least-confidence", "entropy", "margin", "dropout-entropy", "bald", "mc-variance")


def detection(learner, pool, labels, items, seed):
    """Each score's AUROC for answers that are no exact match. No score has a part in the model's labels."""
    model = fit(learner, pick(learner, None, pool, labels, "random", None, seed), seed)
    wrong = ~TASK.metric.right(model.predict(items)["value"].tolist(), items)
    samples = model.sampler(SAMPLES, 0)(items)
    doubts = {"plain span probability": -model.answers(items, model.decoder(0, 0))["confidence"]}
    doubts |= {name: load_strategy(name).score(samples) for name in SCORES}
    # The same samples, without the factor p² that makes an unlikely span's probability vary little.
    doubts["variance of the log"] = samples.parts.double().log().var(1).sum(1)
    found = {name: roc_auc_score(wrong, doubt) for name, doubt in doubts.items()}
    likely = (samples.parts.mean(1) > 0.5).all(1).numpy()
    variance = np.asarray(doubts["mc-variance"])
    for name, rows in {"start and end above 0.5": likely, "the rest": ~likely}.items():
        found[f"mc-variance: {name}"] = roc_auc_score(wrong[rows], variance[rows])
    return found | {"share of the rest": float(np.mean(~likely))}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS)[:3])
    parser.add_argument("--seeds", type=int, default=3)
    options = parse(parser)
    learner, rows = new_learner(options, {}), []
    data = {name: splits(options.data, name) for name in options.sets}
    for seed, name in product(range(options.seeds), options.sets):
        labels, path = SETS[name].k * SETS[name].rounds, options.work / "qa-scores" / f"{name}-{seed}.json"
        rows.append(
            {"set": name}
            | once(path, detection, learner, data[name].pool, labels, data[name].validation, seed)
        )
    show("AUROC on the validation splits", pd.DataFrame(rows).groupby("set", sort=False).mean().T)


if __name__ == "__main__":
    main()
