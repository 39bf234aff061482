"""The task of choosing one class for two texts together, such as a query and a result."""

import numpy as np
import pandas as pd

from alloop.tasks.classification.synthetic.inbox import clinic_inbox
from alloop.tasks.classification.task import Classification
from alloop.tasks.combinations import PAIR_CLASSIFIER


class Pairs(Classification):
    title = "Classifying two texts"
    content_columns = ("text", "text_pair")
    grouped_by = "text"  # so that the results of one query stay on one side of the test split
    reads_whole_texts = False
    conflicts = PAIR_CLASSIFIER

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        """Return pairs of messages, labelled by whether the two have the same topic."""
        inbox, random = clinic_inbox(6000, seed), np.random.default_rng(seed)
        first, other = inbox[:3000].reset_index(drop=True), inbox[3000:].reset_index(drop=True)
        alike = {label: part["text"].tolist() for label, part in other.groupby("label")}
        labels = first["label"].where(random.random(len(first)) < 0.5, other["label"])
        return first.assign(
            text_pair=[alike[label][random.integers(len(alike[label]))] for label in labels],
            label=np.where(labels == first["label"], "same topic", "other topic"),
        )[["id", "text", "text_pair", "label"]]


TASK = Pairs
