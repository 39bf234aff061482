"""Projects with one item on which the annotators disagree."""

import pandas as pd

FILLER = "The weather was mild all week. " * 100
TEXT = f"Aspirin <b>helped</b> $text.\n{FILLER}Then 🙂 ibuprofen gave the patients a rash."


def entities(*marked):
    return [
        {"start": TEXT.index(word), "end": TEXT.index(word) + len(word), "label": name}
        for word, name in marked
    ]


def disputed(make_project, task, column, *answers, name="project", **content):
    rows = pd.DataFrame({column: answers, "annotator": [f"p{n}" for n in range(len(answers))]})
    encoder = "bidaf" if task == "qa" else "ngram"
    return make_project(rows.assign(id="a", **content), name, task=task, test_size=0, encoder=encoder)


def one_entity_in_dispute(make_project):
    agreed = [("Aspirin", "DRUG"), ("ibuprofen", "DRUG"), ("rash", "SIGN")]
    answers = entities(*agreed), entities(*agreed, ("patients", "SIGN"))
    return disputed(make_project, "ner", "entities", *answers, text=TEXT), agreed
