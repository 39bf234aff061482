"""Finds out which of the tools that alloop is compared with are installed, and runs small-text's loop."""

import subprocess
import sys

import numpy as np
from sklearn.linear_model import LogisticRegression

_FIND = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"


def installed(module, python=sys.executable):
    """Return whether this Python has the module. If it has not, print that the peer is left out."""
    if missing := subprocess.run([python, "-c", _FIND, module], check=False).returncode:
        print(f"\n{module} is not installed for {python}, so its figures are left out.", flush=True)
    return not missing


def logistic_regression(penalty):
    return LogisticRegression(C=penalty, max_iter=300)


def small_text_curve(strategy, penalty, pool, test, k, rounds, seed):
    """Return small-text's accuracy after each round, for logistic regression from a random first batch.

    `pool` and `test` are each a pair of the texts' vectors and their classes' numbers.
    """
    import small_text

    (vectors, classes), (test_vectors, test_classes) = pool, test
    data = small_text.SklearnDataset(vectors, classes, target_labels=np.unique(classes))
    factory = small_text.SklearnClassifierFactory(logistic_regression(penalty), len(np.unique(classes)))
    learner = small_text.PoolBasedActiveLearner(factory, getattr(small_text, strategy)(), data)
    first, scores = np.random.default_rng(seed).permutation(len(classes))[:k], []
    learner.initialize_data(first, classes[first])
    for number in range(rounds):
        if number:
            learner.update(classes[learner.query(k)])
        # small-text's own `predict` mixes the classes up while some have no label, so the model is asked.
        scores.append(float((learner.classifier.model.predict(test_vectors) == test_classes).mean()))
    return scores
