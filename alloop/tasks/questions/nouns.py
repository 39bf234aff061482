"""The words that a table's messages have in place of the general ones. See `alloop/nouns.py`."""

from alloop.tasks.classes import HOW_TO_ADD, HOW_TO_JOIN

# A label holds all the answers about one text. So labels are counted as texts, and else called answers.
_COUNTABLE = {
    "item": "text",
    "data row": "text",
    "labelled row": "answered text",
    "unlabeled row": "unanswered text",
    "pool's row": "pool's text",
    "label": "answer",
    "# label": "text",
    "test label": "test text",
    "training label": "training text",
    "random label": "random text",
}
NOUNS = {
    **_COUNTABLE,
    **{f"{general}s": f"{own}s" for general, own in _COUNTABLE.items()},
    "an item": "a text",
    "a label": "an answer",
    "class": "question",
    "classes": "questions",
    "have any class": "have an answer or none",
    "had any class": "had an answer or none",
    "labelled": "answered",
    "a labelled": "an answered",
    "labelling": "answering",
    "unlabeled": "unanswered",
    "item's text": "text",
    "# prediction": "text's predictions",
    "# predictions": "texts' predictions",
    "# by people": "texts by people",
    "error rate": "wrong texts",
    "error rate on those": "texts with a wrong cell",
    "training labels of": "training texts with an answer to",
    "does not find": "finds no answer to",
    HOW_TO_ADD.lower(): "add it under `[questions]` in alloop.toml",
    HOW_TO_JOIN.lower(): "choose another name",
    # "No answer" is an answer, so these must not become "no answer".
    "have no label": "are unanswered",
    "with no label": "not answered",
    "without a label": "not answered",
    "with no label from": "not answered by",
    "or from the model": "or by the model",
    "few labels": "few texts",
    "how many labels": "how many texts",
    "number of labels": "number of texts",
}
