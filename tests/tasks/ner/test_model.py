"""The model and the scores for entities."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

from alloop.evaluation.by_class import class_results
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.ner import chains
from alloop.tasks.ner.synthetic import tagged_inbox
from alloop.tasks.set_values import joined
from tests.support.helpers import configure


def valid(path):
    return all(
        tag == 0 or tag % 2 or before in (tag - 1, tag) for before, tag in zip((0, *path), path, strict=False)
    )


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_the_chain_agrees_with_counting_every_valid_path(seed, words):
    probs = (3 * torch.randn(words, 1, 5, generator=torch.Generator().manual_seed(seed))).double().softmax(2)
    paths = {p: float(probs[range(words), 0, p].prod()) for p in product(range(5), repeat=words) if valid(p)}
    total, best = sum(paths.values()), max(paths, key=paths.get)
    tags, score = chains.best_paths(probs)
    assert (tuple(tags[:, 0].tolist()), float(score.exp())) == (best, pytest.approx(paths[best]))
    assert float(chains.forward(probs)[1].exp()) == pytest.approx(total)
    shares = [
        [sum(w for p, w in paths.items() if p[at] == tag) / total for tag in range(5)] for at in range(words)
    ]
    assert chains.marginals(probs)[:, 0].numpy() == pytest.approx(np.array(shares), abs=1e-9)
    logs = probs.log().requires_grad_()
    (log_total := chains.log_total(logs.exp(), chains.transitions(5, probs)[0])).backward()
    assert float(log_total.detach().exp()) == pytest.approx(total)
    assert logs.grad[:, 0].numpy() == pytest.approx(np.array(shares), abs=1e-9)


@given(st.integers(0, 10**6))
def test_entity_scores_are_seqevals_strict_ones(seed):
    draw, names = np.random.default_rng(seed), {"1": "A", "2": "B"}

    def sentence():
        tags, parts = [], []
        for own, size in zip(draw.choice([*"012"], 4), draw.choice([1, 1, 2], 4), strict=True):
            parts += [f"{len(tags)}:{len(tags) + size}:{own}"] * (own != "0")
            tags += ["O"] * size if own == "0" else [f"B-{names[own]}", f"I-{names[own]}"][:size]
        return tags + ["O"] * (8 - len(tags)), joined(parts)

    (gold_tags, gold), (said_tags, said) = (
        zip(*(sentence() for _ in range(12)), strict=True) for _ in range(2)
    )
    theirs = classification_report(
        [*gold_tags], [*said_tags], mode="strict", scheme=IOB2, output_dict=True, zero_division=0
    )
    metric, items = (
        task_class("ner")(Settings(task="ner"), names).metric,
        pd.DataFrame({"value": gold, "text": "x" * 8}),
    )
    found = {
        c.name: [c.checked, c.precision, c.recall, c.f1]
        for c in class_results(metric.classes, items.assign(predicted=said))
    }
    scores = metric.scores(said, items, np.ones(12))
    found["micro avg"] = [theirs["micro avg"]["support"], scores["precision"], scores["recall"], scores["f1"]]
    for name, row in found.items():
        assert row == pytest.approx(
            [theirs[name][part] for part in ("support", "precision", "recall", "f1-score")]
        )


@pytest.mark.parametrize("changes", [{}, {"train_layers": 1, "bayes": "backprop"}])
@pytest.mark.usefixtures("uncalibrated")
def test_a_long_document_is_read_to_the_end(make_project, changes):
    project = make_project(
        tagged_inbox(120, 0), task="ner", test_size=0, encoder="sentence-transformers/all-MiniLM-L6-v2"
    )
    configure(project, "model", window=48, **changes)
    project.retrain()
    text = "Sorry to bother you 🙂.\r\n" * 150 + "I need a refill of my metformin."
    pd.DataFrame({"text": [text, "\u200b", ""]}).to_parquet("long.parquet")
    long, *blank = project.predict("long.parquet")["prediction"]
    assert [(text[each["start"] : each["end"]], each["label"]) for each in long] == [
        ("metformin", "MEDICINE")
    ]
    assert blank[1] == []
