"""Every command takes the same files for batches."""

import pandas as pd
import pytest

from alloop import AlloopError


@pytest.fixture
def project(make_project):
    rows = pd.DataFrame({"id": ["1", "1"], "text": "one", "label": ["a", "b"], "suggestion": "my own"})
    return make_project(pd.concat([rows, rows[:1].assign(id="2", text="two")]), test_size=0)


def test_a_review_with_unpulled_answers_is_kept_though_it_has_lost_its_suggestions(project):
    project.review(to="review.csv")
    rows = pd.read_csv("review.csv", dtype=str).drop(columns="suggestion")
    rows.assign(label="a").to_csv("review.csv", index=False)
    with pytest.raises(AlloopError, match="pull"):
        project.export("review.csv")
    assert project.pull("review.csv").new == 1


def test_an_export_with_the_users_own_suggestions_is_no_batch(project):
    project.export("out.csv")
    project.export("out.csv")
    assert pd.read_csv("out.csv")["suggestion"].tolist() == ["my own"]
