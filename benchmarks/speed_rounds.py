"""Ten rounds of 250 on Banking77 from raw text, beside small-text on the same encoder.

Each side loads the encoder, reads the pool and the test set, and in each round picks, trains and scores.
"""

from contextlib import chdir

import numpy as np
import pandas as pd
from common import fresh, once, read, timed

from alloop.models.frozen import DEFAULT_TRANSFORMER

K, ROUNDS = 250, 10
PENALTY = 30  # what label_efficiency.py's tuning chooses for this set


def alloop_rounds(options, folder):
    from alloop.loop.acquire import acquire
    from alloop.loop.pull import pull
    from alloop.loop.rehearsal import Rehearsal
    from alloop.loop.retrain import retrain
    from alloop.settings import Settings

    files = (options.data / f"banking77/{split}.parquet" for split in ("train", "test"))
    workspace, annotator = Rehearsal.read(Settings(), *files).open(folder, {"annotation.preannotate": False})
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


def setfit_round(train, test, truth, test_truth):
    """The first round's seconds for training and for all else, and its accuracy."""
    import small_text

    # small-text 1.4.1 stumbles over NumPy 2 in two places, neither of which takes any time.
    np.lib.index_tricks = np.lib._index_tricks_impl
    small_text.integrations.transformers.classifiers.setfit.int_dtype = lambda: np.uint32
    classes = np.unique(truth)
    pool = small_text.TextDataset(train["text"].tolist(), truth, target_labels=classes)
    factory = small_text.SetFitClassificationFactory(
        small_text.SetFitModelArguments(DEFAULT_TRANSFORMER), len(classes)
    )
    learner = small_text.PoolBasedActiveLearner(factory, small_text.BreakingTies(), pool)
    first = np.random.default_rng(0).permutation(len(truth))[:K]
    training = timed(learner.initialize_data, first, truth[first])[0]
    testing, predicted = timed(learner.classifier.model.predict, test["text"].tolist())
    return training, testing, timed(learner.query, K)[0], float((np.asarray(predicted) == test_truth).mean())


def rounds(options):
    import sentence_transformers  # noqa: F401  (neither side's time has the imports that they share)
    import small_text  # noqa: F401

    train, test = (read(options, "banking77", split) for split in ("train", "test"))
    truth, names = pd.factorize(train["label"])
    data = train, test, truth, names.get_indexer(test["label"])
    ours, our_scores = timed(alloop_rounds, options, fresh(options, "rounds"))
    frozen, frozen_scores = timed(frozen_rounds, *data)
    with chdir(options.work):  # for its checkpoints
        training, testing, picking, setfit_score = once(
            options.work / "speed/setfit.json", setfit_round, *data
        )
    # SetFit trains on a fixed number of pairs for each label, and reads the rest of the pool every round.
    setfit = sum(
        number * training
        + testing
        + (number < ROUNDS) * picking * (len(train) - number * K) / (len(train) - K)
        for number in range(1, ROUNDS + 1)
    )
    work = "Ten rounds on Banking77"
    return [
        (
            work,
            ours,
            "small-text, frozen",
            frozen,
            f"accuracy {our_scores[-1]:.1%} and {frozen_scores[-1]:.1%}",
        ),
        (
            work,
            ours,
            "small-text, SetFit",
            setfit,
            f"extrapolated from a round of {training + testing + picking:.0f} s; "
            f"accuracy after it {our_scores[0]:.1%} and {setfit_score:.1%}",
        ),
    ]
