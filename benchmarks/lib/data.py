"""Reads the public sets from the folder that `--data` names, and cuts them as several benchmarks need."""

import numpy as np
import pandas as pd

from alloop.hashing import uniform
from lib.options import sized

REVIEWS = ("screening_nagtegaal", "screening_bannach_brown", "screening_kitchenham")
DRUG_REVIEWS = tuple(
    f"screening_cohen_{drugs}"
    for drugs in ("antihistamines", "estrogens", "nsaids", "oralhypoglycemics", "urinaryincontinence")
)
GLOVE = "glove.6B.50d.top100k.txt.gz"  # the 100,000 commonest words' vectors, beside the sets
PAIRED_TEXTS, PAIRS = sized(3000), sized(1400, 100)


def read(options, name, split):
    return pd.read_parquet(options.data / name / f"{split}.parquet")


def with_text(rows):
    return rows[rows["text"].str.strip() != ""]


def shuffled(rows, seed=0):
    """Return one row for each distinct text, in a random order."""
    return rows.drop_duplicates("text").sample(frac=1, random_state=seed)


def shuffled_by_context(rows):
    """Put questions in a random order that keeps those on one context together, and so in one split."""
    return rows.iloc[uniform(0, "benchmark", rows["context"]).argsort(kind="stable")].reset_index(drop=True)


def at_most(rows, size):
    return rows.sample(min(size, len(rows)), random_state=0)


def with_one_label(rows):
    """If the rows have lists of `labels`, keep those with exactly one, and make that their `label`."""
    if "labels" not in rows:
        return rows
    rows = rows[rows["labels"].str.len() == 1]
    return rows.assign(label=rows["labels"].str[0]).drop(columns="labels")


def training_rows(options, name, task):
    """Return a set's training rows as this task takes them, in a random order that is always the same."""
    if task == "pairs":
        return text_pairs(options, name)
    rows = read(options, name, "train")
    return shuffled_by_context(rows) if task == "qa" else shuffled(rows)


def text_pairs(options, name, size=PAIRS):
    """Make synthetic pairs from a set's own labels.

    From Banking77, a pair is labelled by whether its two messages have the same intent. From SQuAD, it is
    labelled by whether the sentence answers the question.
    """
    random, rows = np.random.default_rng(0), read(options, name, "train").sample(PAIRED_TEXTS, random_state=0)
    if name == "banking77":
        alike = rows.groupby("label")["text"].agg(list)
        others = rows["label"].where(
            random.random(len(rows)) < 0.5, random.permutation(rows["label"].to_numpy())
        )
        seconds = [random.choice(alike[each]) for each in others]
        made = rows.assign(text_pair=seconds, label=np.where(others == rows["label"], "yes", "no"))
        return made.loc[made["text"] != made["text_pair"], ["text", "text_pair", "label"]].head(size)
    made = []
    for question, context, answers in rows[["question", "context", "answers"]].to_numpy():
        sentences, at = context.split(". "), context[: answers["answer_start"][0]].count(". ")
        if others := sentences[:at] + sentences[at + 1 :]:
            hit = random.random() < 0.5
            made.append((question, sentences[at] if hit else random.choice(others), "yes" if hit else "no"))
    return pd.DataFrame(made[:size], columns=["text", "text_pair", "label"]).map(str)
