"""An annotator can say that an item fits no class."""

from pathlib import Path

import pandas as pd
import pytest

from alloop import UsageError
from tests.support.helpers import fill_in


@pytest.fixture
def mixed(messages):
    """Synthetic messages, and a sixth that are about other things."""
    odd = [
        f"{verb} {thing} {n}"
        for verb in ("Selling", "Cheap")
        for thing in ("watches", "crypto coins")
        for n in range(30)
    ]
    odd = pd.DataFrame({"id": [f"odd-{n}" for n in range(120)], "text": odd, "label": "(No class)"})
    return pd.concat([messages, odd], ignore_index=True)


def test_they_are_counted_avoided_grouped_and_offered_again(make_project, label_round, mixed, messages, cli):
    project = make_project(mixed.drop(columns="label"), labels=sorted(set(messages["label"])), test_size=60)
    first = label_round(project, 150, mixed, control=1)
    odd, status = set(first.loc[first["id"].str.startswith("odd"), "id"]), project.status()
    assert (status.no_class, status.skipped, status.train_labels + status.test_labels) == (
        len(odd),
        0,
        150 - len(odd),
    )
    assert f"{len(odd)} that no class fits" in cli("-C", project.folder, "status").stdout
    assert project.withdraw(skipped=True).items == 0 and not odd & set(project.export()["id"])
    project.retrain()
    assert "(no class)" not in set(project.predict()["prediction"])
    ways = ({}, {"select": "top"}, {"strategy": "badge"})
    more = pd.concat(label_round(project, 15, mixed, control=0, **way) for way in ways)["id"]
    odd |= (again := set(more[more.str.startswith("odd")]))
    assert len(again) <= 2
    page = (
        Path(project.report(text=True).html)
        .read_text()
        .partition("Items that fit no class")[2]
        .partition("<h2>")[0]
    )
    assert "watches" in page and "crypto" in page
    assert "watches" not in Path(project.report().html).read_text()

    assert "no class" not in {doubt.reason for doubt in project.review(dry_run=True).doubts}
    assert "asks again" in " ".join(project.add_classes("spam").notes)
    assert {d.id for d in project.review(to="review.csv").doubts if d.reason == "no class"} == odd
    fill_in("review.csv", dict.fromkeys(odd, "spam"))
    assert project.pull("review.csv").new == len(odd) and project.status().no_class == 0


def test_it_is_a_vote_and_a_correction_like_any_other(make_project):
    rows = [
        ("1", "a", "x"),
        ("1", "(no class)", "y"),
        ("1", "(no class)", "z"),
        ("2", "a", "x"),
        ("2", "(no class)", "y"),
    ]
    rows = pd.DataFrame([*rows, ("3", "b", "x")], columns=["id", "label", "annotator"])
    project = make_project(rows.assign(text="text " + rows["id"]), test_size=0)
    status = project.status()
    assert (status.classes, status.no_class, status.tied, status.train_labels) == (["a", "b"], 1, 1, 1)
    Path("mend.csv").write_text("id,label\n1,b\n3,(no class)\n")
    project.add("mend.csv")
    assert project.export()["id"].tolist() == ["1"] and project.status().no_class == 1
    with pytest.raises(UsageError, match="means something else"):
        project.add_classes("(no class)")
