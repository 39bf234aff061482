"""For the tests of answers that were given on a form or a sheet from before a new class."""

import pandas as pd


def not_asked(project):
    rows = project.export()
    silent = rows["not_asked"] if "not_asked" in rows else [[]] * len(rows)
    return dict(zip(rows["text"], map(list, silent), strict=True))


def four_items(make_project, task="multilabel"):
    rows = pd.DataFrame({"id": [*"wxyz"], "text": [f"Ana wrote message {n}" for n in range(4)]})
    return make_project(rows, task=task, labels=["a", "b"], test_size=0)
