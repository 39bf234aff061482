"""Measures the classifiers on long texts.

planted   Synthetic texts: Banking77 messages at random places in IMDb reviews. No review is used twice in a
          case, and each seed draws other intents. A project is labelled through its commands, by its own
          picks or at random.
ordinary  Real sets, with the default against a model that reads two windows and seeks no passage.
time      The seconds that `predict` takes for new texts of several lengths.
"""

import re
from itertools import cycle
from time import process_time
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from lib.data import REVIEWS, read, shuffled, with_text
from lib.options import arguments, run_parts, sized
from lib.projects import fresh, new_project, usual_changes
from lib.results import once, show
from sklearn.metrics import average_precision_score

from alloop.models.base import Resources
from alloop.models.passages import learning
from alloop.settings import Settings
from alloop.tasks.classification.task import Classification

BATCH, BATCHES = sized(40, 12), sized(4, 2)
POOL, SCORED, LABELS = sized(600, 60), sized(600, 20), sized((100, 300), (30,))
ORDINARY = sized(("20newsgroups", "imdb", "mts_dialog", "medical_abstracts"), ("imdb",))
COHEN = ("antihistamines", "estrogens", "nsaids", "oralhypoglycemics", "urinaryincontinence")
SCREENING = sized((*REVIEWS, *(f"screening_cohen_{name}" for name in COHEN)), REVIEWS[:1])
LENGTHS, TIMED_WORDS = sized((500, 5000, 50_000), (100, 200)), sized(100_000, 400)


class Case(NamedTuple):
    words: int = 500
    classes: str = "one"  # or `none` for a further class without a message, `rare`, or `several`
    style: str = "plain"  # or `bare`, `lines`, `unpunctuated`, or `han`
    intents: int = 4
    tested: int = 200
    pool: int = 0  # With a pool, the labels are the project's own picks. Without one, they are random.


CASES = {
    "500, picks": Case(pool=500),
    "500": Case(),
    "5,000, picks": Case(words=5000, pool=200, tested=100),
    "5,000": Case(words=5000, tested=100),
    "a class for no message": Case(classes="none"),
    "5% positive, picks": Case(classes="rare", intents=1, pool=600),
    "0 to 3 labels": Case(classes="several", intents=5),
    "10 classes": Case(intents=10),
    "no stop or capital": Case(style="bare"),
    "dialogue lines": Case(style="lines"),
    "no punctuation": Case(style="unpunctuated"),
    "words as Han characters": Case(style="han"),
}


def planted(options, case, size, split, seed):
    """Return texts with their `label` or `labels`, whose names are codes, and their planted `messages`."""
    messages, random = shuffled(read(options, "banking77", split), seed), np.random.default_rng(seed)
    intents = random.permutation(sorted(set(messages["label"])))[: case.intents]
    own = [cycle(messages.loc[messages["label"] == intent, "text"].str.strip()) for intent in intents]
    reviews = shuffled(read(options, "imdb", split))["text"].tolist() * sized(1, 100)
    sentences, rows = (each for text in reviews for each in re.split(r"(?<=[.!?])\s+", text)), []
    random = np.random.default_rng([seed, split == "test"])
    for number in range(size):
        kinds = {
            "one": [random.integers(len(own))],
            "none": [kind for kind in [random.integers(len(own) + 1)] if kind < len(own)],
            "rare": [0] * (number % (20 if split == "train" else 4) == 0),
            "several": sorted(random.choice(len(own), random.integers(min(3, len(own)) + 1), replace=False)),
        }[case.classes]
        lines, words = [], 0
        while words < sized(case.words, 90):
            lines.append(next(sentences))
            words += len(lines[-1].split())
        placed = [styled(next(own[kind]), case.style, is_message=True) for kind in kinds]
        lines = [styled(line, case.style, is_message=False) for line in lines]
        for message in placed:
            lines.insert(random.integers(len(lines) + 1), message)
        if case.style == "lines":
            lines = [f"{'AB'[place % 2]}: {line}\n" for place, line in enumerate(lines)]
        names = [f"c{kind}" for kind in kinds]
        label = {"labels": names} if case.classes == "several" else {"label": [*names, "c99"][0]}
        text = ("" if case.style in ("lines", "han") else " ").join(lines)
        rows.append({"id": f"{split}-{number}", "text": text, "messages": placed} | label)
    return pd.DataFrame(rows)


def styled(sentence, style, is_message):
    if style == "han":  # Each word becomes two characters of its own, with no spaces between the words.
        codes = (
            sum(ord(letter) * 31**at for at, letter in enumerate(word))
            for word in re.findall(r"\w+", sentence.lower())
        )
        return "".join(chr(0x4E00 + code % 3001) + chr(0x4E00 + code % 2999) for code in codes) + "。"
    if style in ("lines", "unpunctuated") or (style == "bare" and is_message):
        return " ".join(re.findall(r"[\w']+", sentence.replace("<br />", " ").lower()))
    return sentence


def is_planted(text, passage, messages):
    """Return whether each line of the passage overlaps a message by half of the shorter of the two."""

    def overlaps(one, other):
        start, end = max(text.find(one), text.find(other)), min(text.find(e) + len(e) for e in (one, other))
        return 2 * (end - start) >= min(len(one), len(other))

    return all(any(overlaps(line, message) for message in messages) for line in passage.split("\n"))


def campaign(options, case, encoder, seed):
    """Label a project and retrain it. Return it, and the number of labels from which it had passages."""
    pool = planted(options, case, sized(case.pool, 40) if case.pool else BATCH * BATCHES, "train", seed)
    several, folder = case.classes == "several", fresh(options, "planted")
    column = "labels" if several else "label"
    init = {"test_size": 0, "encoder": encoder, "labels": sorted(set(pool[column].explode().dropna()))}
    init |= {"task": "multilabel"} if several else {"positive": "c0"} if case.classes == "rare" else {}
    project = new_project(options, folder, pool[["id", "text", *[column] * (not case.pool)]], **init)
    for _ in range(BATCHES if case.pool else 0):
        project.acquire(BATCH, to=(path := folder / "batch.parquet"))
        batch = pd.read_parquet(path)
        batch.assign(**{column: batch["id"].map(pool.set_index("id")[column])}).to_parquet(path)
        project.pull(path)
        project.retrain()
    if not case.pool:
        project.retrain()
    return project


def planted_score(options, case, encoder, seed):
    test = planted(options, case, sized(case.tested, 6), "test", seed)
    found = campaign(options, case, encoder, seed).predict(test[["id", "text"]])
    if case.classes in ("several", "rare"):
        said, true = (
            [{*each} if case.classes == "several" else {each} - {"c99"} for each in column]
            for column in (found["prediction"], test.iloc[:, -1])
        )
        score = 2 * sum(len(a & b) for a, b in zip(said, true, strict=True)) / sum(map(len, said + true))
    else:
        score = (found["prediction"] == test["label"]).mean()
    shown = test.assign(passage=found.get("passage", "")).query("passage != ''")
    right = [*map(is_planted, shown["text"], shown["passage"], shown["messages"])]
    return {"score": 100 * score, "passage is planted": 100 * np.mean(right) if right else np.nan}


def on_planted(options):
    rows = {
        (name, encoder, seed): once(
            options.work / f"planted-{name}-{encoder}-{seed}.json",
            planted_score,
            options,
            CASES[name],
            encoder,
            seed,
        )
        for name in options.sets or sized(CASES, ["5% positive, picks", "0 to 3 labels"])
        for encoder in options.encoders
        for seed in range(options.seeds)
        if CASES[name].style != "han" or encoder == "ngram"
    }
    table = pd.DataFrame(rows).T.groupby(level=[0, 1], sort=False).mean()
    show("Planted messages: accuracy, or F1 for a positive class and several labels, in %", table)


def ordinary_scores(options, name):
    """Score random labels by accuracy, or for a review by the average precision on its other records."""
    is_review, rows = name in SCREENING, shuffled(with_text(read(options, name, "train")))
    pool = rows if is_review else rows.head(POOL)
    test = pool if is_review else shuffled(with_text(read(options, name, "test"))).head(SCORED)
    ids = {label: str(number) for number, label in enumerate(sorted({*rows["label"]}))}
    items, found = pool[["text"]].assign(key=pool["id"].astype("str")), []
    for arm, changes in {"two windows": {"model.max_windows": 2}, "default": {}}.items():
        settings = Settings().changed(
            usual_changes(options) | changes | {"positive": "relevant" if is_review else None}
        )
        task = Classification(settings, {number: label for label, number in ids.items()})
        learner = task.learner(Resources(options.work, options.cache, items.head))
        for labels in sized((150,), LABELS) if is_review else LABELS:
            for seed in range(options.seeds):
                labeled = pool.sample(labels, random_state=seed)
                with mock.patch.object(learning, "FEWEST_LONG", 10**9 if changes else learning.FEWEST_LONG):
                    model = learner.fit(labeled[["text"]], labeled["label"].map(ids).tolist(), seed)
                if is_review:
                    rest = test.drop(labeled.index)
                    probs = model.class_probabilities(rest[["text"]], ids["relevant"])
                    score = average_precision_score(rest["label"] == "relevant", probs)
                else:
                    score = (model.predict_all(test[["text"]])["value"] == test["label"].map(ids)).mean()
                found.append([name, labels, arm, 100 * score, int(model.has_passages)])
    return found


def on_ordinary(options):
    names = options.sets or (*ORDINARY, *SCREENING)
    rows = [
        row for name in names for row in once(options.work / f"{name}.json", ordinary_scores, options, name)
    ]
    runs = pd.DataFrame(rows, columns=["set", "labels", "arm", "score", "passages"])
    table = runs.pivot_table("score", ["set", "labels"], "arm", sort=False)
    table["gain"] = table["default"] - table["two windows"]
    table["fits with passages"] = runs.groupby(["set", "labels"])["passages"].sum()
    show("Ordinary sets: accuracy, or a review's average precision, in %", table)


def on_time(options):
    seconds = {}
    for encoder in options.encoders:
        project = campaign(options, Case(), encoder, 0)
        for words in LENGTHS:
            # A text is cached as a whole, so new messages in every run keep the texts out of the cache.
            seed = int(np.random.default_rng().integers(2**31))
            texts = planted(options, Case(words=words), TIMED_WORDS // words, "test", seed)[["id", "text"]]
            for step in ("new", "cached"):
                started = process_time()
                project.predict(texts)
                seconds[encoder, step, words] = process_time() - started
    show(f"Seconds to predict {TIMED_WORDS:,} words, by the words in a text", pd.Series(seconds).unstack())


PARTS = {"planted": on_planted, "ordinary": on_ordinary, "time": on_time}

if __name__ == "__main__":
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", help="only these cases, or these ordinary sets")
    parser.add_argument("--encoders", nargs="+", default=sized(["auto", "ngram"], ["ngram"]))
    parser.add_argument("--seeds", type=int, default=sized(3, 1))
    run_parts(parser, PARTS)
