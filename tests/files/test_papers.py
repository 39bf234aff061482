"""Searches of several databases: each paper is one item, and the decisions on it are its labels."""

import json
from pathlib import Path

import pandas as pd
import pytest
import rispy

from alloop import AlloopError, Project
from alloop.files.read import Input, read_table
from alloop.files.references.matching import same_papers
from alloop.files.references.reference import Reference
from tests.support.paths import INPUTS

SCREEN = {"labels": ["relevant", "irrelevant"], "encoder": "ngram"}
TABLE = {"text_column": ["title", "abstract"]}
MULCH = "Mulch depth and slug damage in allotment lettuce beds"
STRAW = "We laid three depths of straw on forty beds. Deep mulch doubled the damage."
TAPE = "Tape was fixed to half of sixty planters. It kept most slugs out for six weeks."


def start(*names, folder="project", **options):
    project = Project(folder)
    files = [INPUTS / name if (INPUTS / name).exists() else name for name in names]
    return project, project.init(files, **SCREEN | ({} if "test" in options else {"test_size": 0}) | options)


def pool(project="project"):
    return pd.read_parquet(Path(project) / "pool.parquet")


def labels(project):
    rows = project.export()
    return dict(zip(rows["text"].str.split().str[0], rows["label"], strict=True))


def paper(title=MULCH, abstract=STRAW, **fields):
    return Reference(title, abstract, **fields)


PLACE = {"authors": "Ó Dálaigh, A.; Li, B.", "year": "2021", "volume": "12", "pages": "45-9"}
SAME = [
    (paper(doi="10.5555/A(1)"), paper(MULCH.upper() + ".", "", doi="https://doi.org/10.5555/a%281%29")),
    (paper(doi="10.5555/a"), paper(f"{MULCH}. [Review] [45 refs]", f"AIM: {STRAW} © The Plot Society")),
    (paper("TNF-α &amp; <i>Arion</i> in two naïve hosts"), paper("TNF alpha and Arion in two naive hosts")),
    (paper(f"{MULCH}: a randomised trial"), paper(f"{MULCH}: randomized trial")),
    (paper(f"{MULCH}: a field trial", doi="10.5555/a"), paper(abstract="", doi="10.5555/a")),
    (paper(**PLACE), paper(abstract="", authors="O Dalaigh A, Li B", year="2022")),
    (paper("Slugs", doi="10.5555/a"), paper("Slugs.")),
    (paper("Slugs", "", **PLACE), paper("SLUGS", STRAW, **PLACE | {"pages": "45"})),
    (paper(doi="10.5555/a", **PLACE), paper("Mulchtiefe und Schneckenfraß", doi="10.5555/a", **PLACE)),
    (
        paper("菜园覆盖物厚度与蛞蝓危害的关系", "", **PLACE),
        paper("菜园覆盖物厚度与蛞蝓危害的关系。", "", authors="B Li"),
    ),
]
DIFFERENT = [
    (paper("Editorial", "", doi="10.5555/a"), paper("Editorial", "", doi="10.5555/b")),
    (paper("Editorial", "", doi="10.5555/a", year="2021"), paper("Editorial", "", year="2021")),
    (paper("Editorial", "", **PLACE), paper("Editorial", "", **PLACE | {"pages": "301"})),
    (
        paper("Reply to the letter to the editor", "", **PLACE),
        paper("Reply to the Letter to the Editor", authors="Li, B."),
    ),
    (paper("Introduction", doi="10.5555/book"), paper("Introduction", TAPE, doi="10.5555/book")),
    (paper("Soil", "", doi="10.5555/book"), paper("Soil under paving slabs", doi="10.5555/book")),
    (paper("Soil", doi="10.5555/book"), paper("Water", doi="10.5555/book")),  # with the book's abstract
    (paper(f"{MULCH}, part I", doi="10.5555/book"), paper(f"{MULCH}, part II", doi="10.5555/book")),
    (paper(f"{MULCH} of male growers", **PLACE), paper(f"{MULCH} of female growers", **PLACE)),
    (paper(f"{MULCH} in 2019"), paper(f"{MULCH} in 2018")),
    (paper(**PLACE), paper(f"{MULCH}: reply", "", **PLACE | {"pages": ""})),
    (paper(doi="10.5555/preprint"), paper(abstract=f"{STRAW} More.", doi="10.5555/journal")),
    (paper(year="2015"), paper(abstract="", year="2021")),
    (paper(), paper(abstract=TAPE)),
    (paper("C", ""), paper("C++", "")),
]


def test_which_records_are_one_paper():
    assert [pair for pair in SAME if len(same_papers(pair)) != 1 or len(same_papers(pair[::-1])) != 1] == []
    assert [pair for pair in DIFFERENT if 1 in (len(same_papers(pair)), len(same_papers(pair[::-1])))] == []
    # A record with no DOI resembles both, and must not join them.
    assert len(same_papers([paper(doi="10.5555/a"), paper(), paper(doi="10.5555/b")])) == 2
    # Among many of one title, and many under one DOI, each still finds its own.
    many = [paper("Editorial", "", **PLACE | {"pages": str(page)}) for page in range(50)]
    many += [paper(f"Plot {number} and its slugs", "", doi="10.5555/meeting") for number in range(50)]
    assert same_papers(many + many) == [[number, number + 100] for number in range(100)]


def test_two_databases_give_each_paper_once_with_its_fullest_record():
    project, added = start("two-databases-b.ris", "two-databases-a.ris")
    assert (added.rows, added.items, added.known_rows) == (6, 6, 0)
    stored = pool().set_index("title")
    assert stored.loc["Beer traps and the slugs that they draw from next door", "abstract"].startswith(
        "Marked"
    )
    assert {"Preface", "Soil under paving slabs"} < set(stored.index)
    assert all(row.text.endswith(json.loads(row.ris)["AB"][0]) for row in stored.itertuples())
    (listed,) = Path("project/.alloop").glob("merged-*.csv")
    assert any(
        "Merged 4 records" in note and "4 by DOI" in note and str(listed) in note for note in added.notes
    )
    merges = pd.read_csv(listed)
    assert len(merges) == 4 and set(merges["kept_id"]) < set(stored["id"])

    for name in ("two-databases-a.ris", "two-databases-b.ris", "pubmed.nbib", "wos-tagged.txt"):
        assert project.add(INPUTS / name).rows == 0
    project.remove(merges["kept_id"][0])
    assert not [*Path("project/.alloop").glob("merged-*")]


def test_a_paper_of_the_test_file_is_never_trained_on():
    start("two-databases-a.ris", test=INPUTS / "asreview-note-in-markup.ris", folder="one")
    start("two-databases-b.ris", test=INPUTS / "asreview-note-in-markup.ris", folder="other")
    assert pool("one").query("lane == 'train'")["title"].tolist() == ["Preface"]
    assert pool("other")["lane"].value_counts().to_dict() == {"test": 6, "train": 1}


@pytest.mark.parametrize("options", [{}, {"text_column": ["TI", "AB"]}])
def test_tables_and_tagged_files_are_one_search(options):
    excel = {
        "Article Title": [MULCH.upper(), "Editorial"],
        "Abstract": "",
        "DOI": ["10.5555/plot.101", "10.5555/x"],
    }
    pd.DataFrame(excel).to_excel("wos.xlsx", index=False)
    project, added = start("scopus-no-abstract.csv", "wos-tab-quotes.txt", "pubmed.nbib", **options)
    assert added.rows == added.items == 8 and not pool()["text"].str.contains("No abstract").any()
    assert pool()["text"].str.startswith('"No dig" beds and their slugs').sum() == 1
    assert project.add("wos.xlsx").items == 1 and project.add("wos.xlsx").rows == 0

    # Its decisions go to the items that the project has, and any export of them comes back as it went.
    assert project.add(INPUTS / "asreview-note-in-markup.ris").items == 3
    pd.DataFrame({"id": pool()["id"], "label": "relevant"}).to_csv("all.csv", index=False)
    project.add("all.csv")
    for name in ("out.csv", "out.ris"):
        assert len(project.export(name)) == 12
        again = project.add(name)
        assert (again.rows, again.labels, again.blank_rows) == (0, 0, 0)


def test_a_record_with_an_id_of_its_own_is_exported_under_it():
    rows = {"id": ["a", "b"], "title": [MULCH, MULCH + "."], "abstract": ["", STRAW], "doi": "10.5555/a"}
    pd.DataFrame(rows | {"label": ["relevant", ""]}).to_csv("search.csv", index=False)
    project, added = start("search.csv", **TABLE)
    assert (added.rows, added.items) == (2, 1)
    assert project.export("out.csv")[["id", "text"]].to_numpy().tolist() == [
        [name, f"{MULCH}.\n\n{STRAW}"] for name in "ab"
    ]
    assert project.add("search.csv").known_rows == project.add("out.csv").known_rows == 2


def test_a_record_that_matched_by_way_of_another_is_no_new_item_later():
    rows = {"title": [MULCH, MULCH, f"{MULCH}: a trial"], "abstract": ["", "", STRAW], "authors": "Li, B."}
    search = pd.DataFrame(rows | {"doi": ["", "10.5555/a", "10.5555/a"]})
    search.to_csv("search.csv", index=False)
    search[:1].assign(label="relevant").to_csv("decided.csv", index=False)
    project, added = start("search.csv")
    assert added.items == 1 and project.add("decided.csv").known_rows == 1
    assert labels(project) == {"Mulch": "relevant"}
    # This is how the docs say to undo a merge.
    search[:1].assign(doi="10.5555/b").to_csv("apart.csv", index=False)
    assert project.add("apart.csv").items == 1


def test_records_that_only_share_a_short_title_are_all_kept():
    rows = {"title": "Editorial", "abstract": "", "year": [2020, 2020, 2021], "journal": ["A", "B", "A"]}
    pd.DataFrame(rows).to_csv("search.csv", index=False)
    project, added = start("search.csv", **TABLE)
    assert (added.rows, added.items) == (3, 2) and project.add("search.csv").rows == 0


def test_the_sentences_of_a_paper_are_not_merged():
    pd.DataFrame({"title": MULCH, "doi": "10.5555/a", "text": STRAW.split(". ")}).to_csv("s.csv", index=False)
    project, added = start("s.csv")
    assert added.items == 2 and start("s.csv", folder="other", text_column=["title", "text"])[1].items == 2
    assert project.add(INPUTS / "pubmed.nbib").items == 3


def test_a_project_from_before_merging_keeps_its_items(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("alloop.tasks.base.Task.takes_papers", False)
        names = ("two-databases-a.ris", "two-databases-b.ris", "scopus-no-abstract.csv")
        project, added = start(*names, **TABLE)
    before = pool()["id"].tolist()
    assert added.items == 12
    for name in (*names, "pubmed.nbib", "asreview-note-in-markup.ris"):
        project.add(INPUTS / name)
    assert pool()["id"].tolist()[:-2] == before
    assert len(project.export()) == 5


def test_pubmed_and_web_of_science_are_read_as_ris():
    pasted = (INPUTS / "pubmed.nbib").read_text("utf-8").replace("TI  - ", "TI\xa0\xa0\u2013\xa0")
    Path("pubmed.txt").write_text(pasted, "utf-8")
    wrapped = (INPUTS / "wos-tagged.txt").read_text("utf-8").replace(" Deep", "\n   Deep")
    wrapped = wrapped.replace("PY 2021", "AU Li, B\n   Ng, C\nDI 10.5555/plot.101\nPY 2021", 1)
    Path("joined.ciw").write_text(wrapped + wrapped.removesuffix("ER\n\nEF\n"), "utf-8", newline="\r\n")
    for path, records in [(Path("pubmed.txt"), 3), (Path("joined.ciw"), 6)]:
        table = read_table(Input(path), ["text"])
        first = table.columns.to_pylist()[0]
        assert len(table) == records and first["title"].rstrip(".") == MULCH
        assert (first["abstract"], first["doi"], first["year"]) == (STRAW, "10.5555/plot.101", "2021")
    assert first["authors"] == "Li, B; Ng, C"

    project, _ = start("pubmed.txt")
    project.add(INPUTS / "rayyan-decisions.csv")
    project.export("out.ris")
    record = rispy.load(Path("out.ris"), encoding="utf-8")[0]
    assert (record["accession_number"], record["keywords"]) == ("90000001", ["alloop: relevant"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("@article{li2021,\n title={Slugs}\n}\n", "BibTeX"),
        ("%0 Journal Article\n%T Slugs\n", "EndNote"),
        ("1. Plot J. 2021;12:45.\n\nSlugs.\n\nDOI: 10.5555/a\nPMID: 9 [Indexed for MEDLINE]\n", "PubMed"),
        ("PMID- 1\nTI  - One\n\nOWN - NLM\nTI  - Two\n", "line 1 has two titles"),
    ],
)
def test_other_lists_of_papers_are_refused_by_name(content, cause):
    Path("search.txt").write_text(content)
    with pytest.raises(AlloopError, match=cause):
        read_table(Input(Path("search.txt")), ["text"])


def test_asreview_decisions():
    project, _ = start("asreview-note-in-markup.ris")
    decided = dict.fromkeys(["Mulch", "Copper", "Beer"], "relevant") | dict.fromkeys(
        ["Rain", "Paint"], "irrelevant"
    )
    assert labels(project) == decided
    project.export("out.ris")
    written = Path("out.ris").read_text("utf-8")
    assert "ASReview" not in written and "N1  - Ask for the full text" in written and "<div" not in written

    table = pool()[["title", "abstract"]].assign(included=0, asreview_label=[1, 1, 0, 1, 0, None])
    table.assign(asreview_label=[1, 1, 0, "?", 0, 1]).to_csv("odd.csv", index=False)
    with pytest.raises(AlloopError, match="row 5: ASReview's decision"):
        project.add("odd.csv")
    Path("asreview.csv").write_text("Search,slugs\n" + table.to_csv(index=False, na_rep="NA"), "utf-8")
    assert labels(start("asreview.csv", folder="table", labels=[])[0]) == decided
    project, _ = start(
        "asreview.csv", "asreview-note-in-markup.ris", folder="own", labels=["Include", "Exclude"]
    )
    assert labels(project) == {
        key: "Include" if name == "relevant" else "Exclude" for key, name in decided.items()
    }
    _, added = start("asreview.csv", "rayyan-decisions.csv", folder="topics", labels=["slugs", "sheds"])
    assert added.labels == 0 and sum("were not read" in note for note in added.notes) == 2


@pytest.mark.parametrize(
    ("name", "options"),
    [("rayyan-decisions.ris", {}), ("rayyan-decisions.csv", TABLE | {"labels": [], "label_column": "notes"})],
)
def test_each_rayyan_reader_has_a_vote(name, options):
    project, added = start(name, **options)
    assert added.items == 6 and any("1 tie" in note for note in added.notes)
    assert labels(project) == {"Mulch": "relevant", "Copper": "relevant", "Rain": "irrelevant"}
    log = pd.read_parquet("project/annotations.parquet")
    assert log["annotator"].value_counts().to_dict() == {"Reader A": 4, "Reader B": 3}
    assert project.add(INPUTS / "rayyan-decisions.csv").labels == 0

    # In a later export B has come round, A is no longer sure, and each has excluded a second record.
    later = pd.read_csv(INPUTS / "rayyan-decisions.csv").iloc[[3, 1, 0, 0, 3]]
    later["notes"] = [
        'Cited by 4 | RAYYAN-INCLUSION: {"Reader A"=>"Included", "Reader B"=>"Included"}',
        'RAYYAN-INCLUSION: {"Reader A"=>"Maybe"}',
        'RAYYAN-INCLUSION: {"Reader A"=>"Excluded"} | RAYYAN-EXCLUSION-REASONS: duplicate',
        "",
        'RAYYAN-INCLUSION: {"Reader B"=>"Excluded"}',
    ]
    later.to_csv("later.csv", index=False)
    project.add("later.csv")
    assert labels(project) == {"Mulch": "relevant", "Beer": "relevant", "Rain": "irrelevant"}


def test_a_repeated_column_name_that_alloop_does_not_read():
    project, added = start("repeated-column-name.csv", **TABLE, labels=[], label_column="consensus")
    assert added.labels == 3
    with pytest.raises(AlloopError, match="two columns named 'labeled_at'"):
        start("repeated-column-name.csv", folder="other", **TABLE, labels=[], label_column="labeled_at")
    assert project.export().loc[0, ["labeled_at", "labeled_at_2"]].tolist() == ["2021-05-04", "2021-05-03"]
