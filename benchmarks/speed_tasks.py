"""The fourth round of 200 in a live project of each other task, beside one plain pass over its pool."""

import torch
from common import fresh, new_project, read, timed
from speed_waits import whole_round

from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER as SENTENCES
from alloop.tasks.ner.learner import DEFAULT_TRANSFORMER as TAGGER
from alloop.tasks.qa.learner.recipes import DEFAULT_TRANSFORMER as READER

K, ROUNDS, POOL, PASSED = 200, 4, 3000, 256


def _live(options, task, name, column, encoder):
    pool = read(options, name, "train").head(POOL).set_index("id", drop=False)
    if task == "qa":  # as typed into a batch
        pool[column] = [next(iter(each["text"]), "No answer") for each in pool.pop("answers")]
    parts = [] if task == "qa" else pool[column].explode().dropna()
    classes = sorted({part["label"] if task == "ner" else part for part in parts})
    project = new_project(
        options, fresh(options, "round"), pool.drop(columns=column), task=task, labels=classes or None
    )
    for number in range(ROUNDS):
        if number:
            project.retrain()
        project.acquire(K, to="frame")
        batch = project.batch()
        project.pull(batch.assign(**{column: batch["id"].map(pool[column])}))
    work = f"A round on {name}, at {project.status().train_labels} labels"
    return [(work, whole_round(project), f"A plain pass over {len(pool):,}", _plain_pass(encoder, pool), "")]


@torch.no_grad()
def _plain_pass(encoder, pool):
    """In float32, in batches of like length, and extrapolated from a sample."""
    from transformers import AutoModel, AutoTokenizer

    network, tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    texts = pool.filter(["text", "question", "context"]).sample(PASSED, random_state=0)
    texts = texts.iloc[texts.map(len).sum(axis=1).argsort()]
    batches = [
        tokenizer(*texts[start : start + 32].T.to_numpy().tolist(), padding=True, return_tensors="pt")
        for start in range(0, PASSED, 32)
    ]
    return timed(lambda: [network(**batch) for batch in batches])[0] * len(pool) / PASSED


def qa_round(options):
    return _live(options, "qa", "restaurant8k_qa", "answer", READER)


def multilabel_round(options):
    return _live(options, "multilabel", "nlupp_banking", "labels", SENTENCES)


def ner_round(options):
    return _live(options, "ner", "bc5cdr", "entities", TAGGER)
