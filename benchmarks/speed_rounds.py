"""Ten rounds of 250 on Banking77 from raw text, beside small-text on the same encoder.

Each side loads the encoder, reads the pool and the test set, and in each round picks, trains and scores.
"""

import numpy as np
import pandas as pd
from common import fresh, read, timed

from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER

K, ROUNDS = 250, 10
PENALTY = 30  # what label_efficiency.py's tuning chooses for this set


def alloop_rounds(options, folder):
    from alloop.loop.rounds.acquire import acquire
    from alloop.loop.rounds.pull import pull
    from alloop.loop.simulation.oracle import Oracle
    from alloop.loop.training.retrain import retrain
    from alloop.settings import Settings

    files = (options.data / f"banking77/{split}.parquet" for split in ("train", "test"))
    workspace, annotator = Oracle.read(Settings(), *files).open(folder, {"annotation.preannotate": False})
    scores = []
    for _ in range(ROUNDS):  # as `alloop simulate` runs one strategy
        acquire(workspace, workspace.settings, K, annotator)
        pull(workspace, annotator)
        scores.append(retrain(workspace, None, [], arms=False).metrics["accuracy"])
    return scores


def small_text_rounds(learner, truth, test, test_truth, rounds):
    first = np.random.default_rng(0).permutation(len(truth))[:K]
    learner.initialize_data(first, truth[first])
    # Through the model itself, since small-text's own `predict` mixes classes up while some have no label.
    scores = [float((learner.classifier.model.predict(test.x) == test_truth).mean())]
    for _ in range(rounds - 1):
        learner.update(truth[learner.query(K)])
        scores.append(float((learner.classifier.model.predict(test.x) == test_truth).mean()))
    return scores


def frozen_rounds(train, test, truth, test_truth):
    import small_text
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    encoder, classes = SentenceTransformer(DEFAULT_TRANSFORMER), np.unique(truth)
    pool, tested = (
        small_text.SklearnDataset(encoder.encode(rows["text"].tolist()), labels, target_labels=classes)
        for rows, labels in [(train, truth), (test, test_truth)]
    )
    factory = small_text.SklearnClassifierFactory(LogisticRegression(C=PENALTY, max_iter=300), len(classes))
    learner = small_text.PoolBasedActiveLearner(factory, small_text.BreakingTies(), pool)
    return small_text_rounds(learner, truth, tested, test_truth, ROUNDS)


def rounds(options):
    import sentence_transformers  # noqa: F401  (neither side's time has the imports that they share)
    import small_text  # noqa: F401

    train, test = (read(options, "banking77", split) for split in ("train", "test"))
    truth, names = pd.factorize(train["label"])
    data = train, test, truth, names.get_indexer(test["label"])
    ours, our_scores = timed(alloop_rounds, options, fresh(options, "rounds"))
    frozen, frozen_scores = timed(frozen_rounds, *data)

    work = "Ten rounds on Banking77"
    return [
        (
            work,
            ours,
            "small-text, frozen",
            frozen,
            f"accuracy {our_scores[-1]:.1%} and {frozen_scores[-1]:.1%}",
        ),
    ]
