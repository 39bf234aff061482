"""Measures how well each uncertainty score finds wrong answers to questions.

It also splits the questions by whether any span stands out, which shows why the MC variance of Liu et al.
fails. The figures are in docs/results-qa.md.
"""

from itertools import product

import numpy as np
import pandas as pd
from lib.options import arguments, parse, sized
from lib.qa import SETS, TASK, fit, new_learner, pick, splits
from lib.results import once, show
from sklearn.metrics import roc_auc_score

from alloop.acquisition.registry import load_strategy

SAMPLES = sized(100)
SCORES = ("least-confidence", "entropy", "margin", "dropout-entropy", "bald", "mc-variance")


def detection(learner, pool, labels, items, seed):
    """Return each score's AUROC for answers that are not an exact match. The model's labels are random."""
    model = fit(learner, pick(learner, None, pool, labels, "random", None, seed), seed)
    wrong = ~TASK.metric.right(model.predict(items)["value"].tolist(), items)
    samples = model.sampler(SAMPLES, 0)(items)
    scores_by_name = {"plain span probability": -model.answers(items, model.decoder(0, 0))["confidence"]}
    scores_by_name |= {name: load_strategy(name).score(samples) for name in SCORES}
    # The logarithm takes out the factor p² by which an unlikely span's probability varies so little.
    scores_by_name["variance of the log"] = samples.parts.double().log().var(1).sum(1)
    found = {name: roc_auc_score(wrong, uncertainty) for name, uncertainty in scores_by_name.items()}
    likely = (samples.parts.mean(1) > 0.5).all(1).numpy()
    variance = np.asarray(scores_by_name["mc-variance"])
    for name, rows in {"start and end above 0.5": likely, "the rest": ~likely}.items():
        found[f"mc-variance: {name}"] = roc_auc_score(wrong[rows], variance[rows]) if rows.any() else np.nan
    return found | {"share of the rest": float(np.mean(~likely))}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS)[:3])
    parser.add_argument("--seeds", type=int, default=sized(3))
    options = parse(parser)
    learner, rows = new_learner(options, {}), []
    data = {name: splits(options, name) for name in options.sets}
    for seed, name in product(range(options.seeds), options.sets):
        labels, path = SETS[name].k * SETS[name].rounds, options.work / "qa-scores" / f"{name}-{seed}.json"
        rows.append(
            {"set": name}
            | once(path, detection, learner, data[name].pool, labels, data[name].validation, seed)
        )
    show("AUROC on the validation splits", pd.DataFrame(rows).groupby("set", sort=False).mean().T)


if __name__ == "__main__":
    main()
