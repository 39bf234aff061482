"""Several labels and entities, in and out of files as people and programs write them."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project, UsageError
from alloop.settings import Settings
from alloop.tasks.ner.labels import EntityLabels
from alloop.tasks.ner.task import Entities
from alloop.tasks.set_values import joined
from tests.support.paths import INPUTS

TEXT = "Ada Lovelace left New York for York."
SPANS = [(0, 12, "PERSON"), (18, 26, "PLACE"), (31, 35, "PLACE")]
TOKENS = ["Ada", "Lovelace", "left", "New", "York", "for", "York", "."]
TAGS = ["B-PERSON", "I-PERSON", "O", "B-PLACE", "I-PLACE", "O", "B-PLACE", "O"]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def made(name, content, task, folder="project", **options):
    if content is not None:
        Path(name).write_text(content, newline="")
    project = Project(folder)
    project.said = " ".join(project.init(name, task=task, encoder="ngram", test_size=0, **options).notes)
    return project


def labels(project):
    return {row.text: sorted(row.labels) for row in project.export().itertuples()}


def entities(project):
    rows = project.export().itertuples()
    return [[(row.text[each["start"] : each["end"]], each["label"]) for each in row.entities] for row in rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.jsonl",
            lines(
                *(
                    {"text": t, "labels": v}
                    for t, v in zip("xyzw", [["a", "b"], ["b"], [], None], strict=True)
                )
            ),
        ),
        (
            "doccano.jsonl",
            lines(*({"text": t, "label": v} for t, v in zip("xyz", [["a", "b"], ["b"], []], strict=True))),
        ),
        (
            "cats.jsonl",
            lines(
                *(
                    {"text": t, "cats": {"a": a, "b": b}}
                    for t, a, b in [("x", 1.0, 1.0), ("y", 0.0, 1.0), ("z", 0.0, 0.0)]
                )
            ),
        ),
        (
            "prodigy.jsonl",
            lines(
                *(
                    {"text": t, "accept": v, "answer": "ignore" if t == "w" else "accept"}
                    for t, v in zip("xyzw", [["a", "b"], ["b"], [], ["a"]], strict=True)
                )
            ),
        ),
        *(
            ("a.csv", f'text,labels\nx,"{cell}"\ny,b\nz,(None)\nw,\nv,(skip)\n')
            for cell in ["a; b", "B;a;", "a|b", "a, b", "a#b", "['a', 'b']", '[""a"",""b""]', "['a' 'b']"]
        ),
        ("columns.csv", "text,a,b\nx,1,1\ny,0,1\nz,0,0\nw,,\n"),
        ("tagged.csv", "text,tags,a,b\nx,web,1,1\ny,a,0,1\nz,web,0,0\nw,web,,\n"),
        ("tags.csv", "text,tags,a,paid\nx,a;b,0,1\ny,b,1,0\nz,(none),1,1\nw,,,\n"),
        ("excel.csv", "text;a;b\r\nx;TRUE;1.0\r\ny;FALSE;1.0\r\nz;FALSE;0.0\r\nw;;\r\n"),
    ],
)
def test_several_labels_come_in(name, content):
    project = made(name, content, "multilabel", labels=["a", "b"])
    assert labels(project) == {"x": ["a", "b"], "y": ["b"], "z": []}


def test_tags_beside_columns_of_0_and_1_could_be_either():
    content = "text,tags,a,b\nx,web,1,1\ny,mail,0,1\n"
    with pytest.raises(AlloopError, match="could be in 'tags', or in the 0/1 columns 'a', 'b'"):
        made("a.csv", content, "multilabel")
    assert labels(made("a.csv", None, "multilabel", label_column="tags")) == {"x": ["web"], "y": ["mail"]}
    project = made("b.csv", "text,a,b\nz,1,0\n", "multilabel", "columns")
    project.add("a.csv")
    assert labels(project) == {"x": ["a", "b"], "y": ["b"], "z": ["a"]}
    assert project.export()["tags"].dropna().tolist() == ["web", "mail"]


def test_tags_are_no_answers_while_the_classes_columns_are_still_blank():
    project = made("a.csv", "text,a,b\nx,1,0\n", "multilabel")
    Path("more.csv").write_text("text,tags,a,b\ny,web,,\n")
    assert project.add("more.csv").items == 1
    assert labels(project) == {"x": ["a"]}


def test_a_class_with_a_comma_is_not_split_and_a_typo_is_named():
    content = 'text,labels\nx,"food, drink"\ny,"food, drink; C#"\n'
    project = made("a.csv", content, "multilabel", labels=["food, drink", "C#"])
    assert labels(project) == {"x": ["food, drink"], "y": ["C#", "food, drink"]}
    Path("b.csv").write_text("text,labels\nz,C#\nw,C#; fod\n")
    with pytest.raises(AlloopError, match="row 3: 'fod' is not a class"):
        project.add("b.csv")
    with pytest.raises(UsageError, match="No class can be called 'a;b'"):
        project.add_classes("a;b")


def test_the_other_tools_cases_open_under_their_tasks():
    assert len(labels(made(INPUTS / "studio-multi-label.json", None, "multilabel", "a"))) == 5
    found = entities(made(INPUTS / "studio-ner.json", None, "ner", "b"))
    assert found[0] == [("Northport", "PLACE"), ("Eastbay", "PLACE"), ("Monday", "DAY")]
    assert [*map(len, found)] == [3, 2, 0]
    assert entities(made(INPUTS / "doccano-ner.jsonl", None, "ner", "c")) == found


@pytest.mark.parametrize(
    ("name", "content", "task"),
    [
        (INPUTS / "studio-multi-label.json", None, "multilabel"),
        (INPUTS / "labels-joined-hash.csv", None, "multilabel"),
        ("a.jsonl", lines({"text": "x", "labels": ["a", "b"]}), "multilabel"),
        (INPUTS / "studio-ner.json", None, "ner"),
        (INPUTS / "doccano-ner.jsonl", None, "ner"),
        ("a.jsonl", lines({"text": "x", "entities": []}), "ner"),
        ("a.txt", "Ada B-PERSON\nleft O\n\nShe O\n", "ner"),
    ],
)
def test_a_classification_project_names_the_task(name, content, task):
    try:
        said = made(name, content, "classification").said
    except AlloopError as error:
        said = str(error)
    assert f"`--task {task}`" in said


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.jsonl",
            lines(
                {
                    "text": TEXT,
                    "entities": [dict(zip(("start", "end", "label"), s, strict=True)) for s in SPANS],
                }
            ),
        ),
        ("spacy.jsonl", lines({"text": TEXT, "entities": SPANS})),
        (
            "doccano.jsonl",
            lines(
                {
                    "text": TEXT,
                    "entities": [
                        dict(zip(("start_offset", "end_offset", "label"), s, strict=True)) for s in SPANS
                    ],
                }
            ),
        ),
        (
            "prodigy.jsonl",
            lines(
                {
                    "text": TEXT,
                    "answer": "accept",
                    "tokens": [{"text": "Ada"}],
                    "spans": [dict(zip(("start", "end", "label"), s, strict=True)) for s in SPANS],
                }
            ),
        ),
        ("hub.jsonl", lines({"tokens": TOKENS, "ner_tags": TAGS})),
        ("both.jsonl", lines({"text": TEXT, "tokens": TOKENS, "tags": TAGS})),
        (
            "a.conll",
            "-DOCSTART- -X- O\r\n\r\n# id = 1\r\n"
            + "".join(f"{w} NN {t}\r\n" for w, t in zip(TOKENS, TAGS, strict=True)),
        ),
        ("iob1.tsv", "".join(f"{w}\t{t.replace('B-', 'I-')}\n" for w, t in zip(TOKENS, TAGS, strict=True))),
        ("bioes.txt", "Ada B-PERSON\nLovelace E-PERSON\nleft O\nNew B-PLACE\nYork E-PLACE\nYork S-PLACE\n"),
        ("typed.csv", f"text,entities\n{TEXT},ada lovelace=PERSON; York = PLACE;New York = place\n"),
    ],
)
def test_entities_come_in(name, content):
    assert entities(made(name, content, "ner")) == [
        [("Ada Lovelace", "PERSON"), ("New York", "PLACE"), ("York", "PLACE")]
    ]


def test_datasets_writes_what_alloop_reads_and_loads_what_it_writes(tmp_path):
    import datasets

    names = ["O", "B-PERSON", "I-PERSON", "B-PLACE", "I-PLACE"]
    rows = datasets.Dataset.from_dict({"tokens": [TOKENS], "ner_tags": [[*map(names.index, TAGS)]]})
    rows.to_json("numbers.jsonl")
    with pytest.raises(AlloopError, match="1 is not a tag"):
        made("numbers.jsonl", None, "ner")
    rows.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=names))).to_parquet("a.parquet")
    project = made("a.parquet", None, "ner")
    project.export("tokens.jsonl", layout="tokens")
    project.export("spans.parquet")
    [row] = datasets.Dataset.from_json("tokens.jsonl", cache_dir=tmp_path)
    assert (row["tokens"], row["ner_tags"]) == (TOKENS, TAGS)
    [row] = datasets.Dataset.from_parquet("spans.parquet", cache_dir=tmp_path)
    assert [tuple(each.values()) for each in row["entities"]] == SPANS


@pytest.mark.parametrize(
    ("out", "layout"),
    [
        *((f"a.{end}", None) for end in ("csv", "xlsx", "json", "jsonl", "parquet", "conll")),
        ("a.parquet", "tokens"),
        ("a.json", "label-studio"),
        ("a.jsonl", "doccano"),
        ("a.jsonl", "prodigy"),
    ],
)
def test_entities_go_out_and_come_back(out, layout):
    odd = {"text": "anti-Oslo; =Oslo and Oslo", "entities": [[5, 9, "PLACE"], [12, 16, "PERSON"]]}
    project = made(
        "in.jsonl", lines({"text": TEXT, "entities": SPANS}, odd, {"text": "Nobody", "entities": []}), "ner"
    )
    project.export(out, layout=layout)
    assert entities(made(out, None, "ner", "again")) == entities(project)


@given(st.text("ab ;=@1\n[(é🙂", min_size=1, max_size=14), st.data())
def test_any_entities_can_be_typed_in_a_sheet(text, data):
    spans = [(a, b) for a in range(len(text)) for b in range(a + 1, len(text) + 1) if text[a:b].strip()]
    chosen = (
        data.draw(st.lists(st.tuples(st.sampled_from(spans), st.sampled_from("12")), max_size=4))
        if spans
        else []
    )
    value, item = joined(f"{a}:{b}:{own}" for (a, b), own in chosen), {"text": text}
    reader = Entities(Settings(task="ner"), {"1": "X", "2": "Y z"}).labels
    assert reader.parse(reader.display(value, item), item) == value


def test_odd_entities_are_kept_with_a_note_and_impossible_ones_refused():
    project = made(
        "a.jsonl",
        lines({"text": TEXT, "entities": [[18, 26, "PLACE"], [22, 26, "NAME"], [5, 8, "NAME"]]}),
        "ner",
    )
    assert "Entities overlap in 1 row" in project.said
    assert entities(project) == [[("ove", "NAME"), ("New York", "PLACE"), ("York", "NAME")]]
    assert "learns the longest" in " ".join(project.retrain().notes)
    for spans, words in [
        ([[30, 99, "X"]], "lies outside its text"),
        ([[3, 4, "X"]], "3:4 holds nothing of the original text"),
        ([{"start": 1}], "is not an entity"),
    ]:
        Path("b.jsonl").write_text(lines({"text": TEXT + " ", "entities": spans}))
        with pytest.raises(AlloopError, match=f"line 1: .*{words}"):
            project.add("b.jsonl")


def test_verdicts_on_single_labels_are_no_sets():
    with pytest.raises(AlloopError, match="say nothing of the others"):
        made(INPUTS / "prodigy-accept-reject.jsonl", None, "multilabel")


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_batch_takes_the_answers_shape(ending):
    project = made("a.csv", "text,labels\nv,a\nw,b\nx,\ny,\nz,\n", "multilabel")
    project.retrain()
    project.acquire(3, to=(path := Path(f"batch.{ending}")))
    if ending == "xlsx":
        book = openpyxl.load_workbook(path)
        for row in book.active.iter_rows(min_row=2):
            row[-1].value = {"x": "b; a", "y": "(none)"}.get(row[1].value)
        book.save(path)
    else:
        batch = {"csv": pd.read_csv, "parquet": pd.read_parquet}.get(
            ending, lambda p: pd.read_json(p, lines=True)
        )(path)
        assert batch["labels"].isna().all()
        batch["labels"] = batch["text"].map(
            {"x": "b; a", "y": "(none)"} if ending == "csv" else {"x": ["b", "a"], "y": []}
        )
        {"csv": batch.to_csv, "parquet": batch.to_parquet}.get(
            ending, lambda p: batch.to_json(p, orient="records", lines=True)
        )(path)
    assert (project.pull(path).new, project.status().out) == (2, 1)
    assert labels(project) == {"v": ["a"], "w": ["b"], "x": ["a", "b"], "y": []}
    assert [type(each) for each in project.predict(out="p.csv")["prediction"]] == [list]
    assert pd.read_csv("p.csv")["prediction"][0] in ("a", "b", "a; b", "(none)")
    project.export("out.csv")
    assert pd.read_csv("out.csv")["labels"].tolist() == ["a", "b", "a; b", "(none)"]


def test_a_layout_of_another_task_is_refused(make_project):
    with pytest.raises(UsageError, match="Classification has no layout 'tokens'"):
        make_project().export("a.jsonl", layout="tokens")


@pytest.mark.parametrize("how", ["column alone", "export", "signed"])
def test_a_new_class_is_answered_by_its_column_and_the_others_are_kept(how):
    signature = ",annotator" * (how == "signed"), ",kim" * (how == "signed")
    project = made(
        "a.csv", "id,text,labels{0}\n1,aa,a;b{1}\n2,bb,b{1}\n3,cc,a{1}\n".format(*signature), "multilabel"
    )
    project.add_classes("new")
    project.export("before.csv", layout="columns")
    if how == "export":
        pd.read_csv("before.csv").assign(new=[1, 0, None]).to_csv("b.csv", index=False)
    else:
        Path("b.csv").write_text("id,new{0}\n1,1{1}\n2,0{1}\n".format(*signature))
    for file in ("b.csv", "b.csv", "before.csv"):
        project.add(file)
        assert labels(project) == {"aa": ["a", "b", "new"], "bb": ["b"], "cc": ["a"]}
        assert [*map(list, project.export()["not_asked"])] == [[], [], ["new"]]


@pytest.mark.parametrize("own", ["suggestion", "round"])
def test_one_column_that_a_batch_has_too_does_not_hide_the_classes_columns(own):
    project = made("a.csv", f"id,text,{own},labels,a,b\n1,aa,x,,1,0\n2,bb,y,,1,1\n", "multilabel")
    assert labels(project) == {"aa": ["a"], "bb": ["a", "b"]}


def test_a_column_that_is_no_class_is_named():
    project = made("a.csv", "text,a,b\naa,1,0\n", "multilabel")
    Path("b.csv").write_text("text,a,b,z\nzz,0,0,1\n")
    assert "Did not read 'z'" in " ".join(project.add("b.csv").notes)


@pytest.mark.parametrize("cell", [{"choices": None}, {"a": 0.9, "b": 0.1}, [1, 1]])
def test_a_cell_that_names_no_classes_is_refused(cell):
    with pytest.raises(AlloopError, match="line 1"):
        made("a.jsonl", lines({"text": "aa", "labels": cell}), "multilabel")


def test_a_lone_name_with_a_separator_and_a_bare_list_are_read_as_meant():
    first = made(
        "a.jsonl", lines({"text": "aa", "labels": ["a, b"]}, {"text": "bb", "labels": ["c|d"]}), "multilabel"
    )
    first.export("b.csv")
    assert labels(made("b.csv", None, "multilabel", "second")) == labels(first)
    assert labels(made("c.csv", 'text,labels\naa,"[a, b]"\n', "multilabel", "third")) == {"aa": ["a", "b"]}


def test_an_export_says_what_it_cannot_hold():
    project = made(
        "a.jsonl", lines({"text": TEXT, "entities": [[18, 26, "BIG CITY"], [22, 26, "PLACE"]]}), "ner"
    )
    project.add_classes("DAY")
    assert not project.export("a.parquet").attrs["notes"]
    [note] = project.export("a.conll").attrs["notes"]
    assert all(words in note for words in ("1 answer came before a class", "1 entity", "spaces"))
    assert "before a class" in project.export("p.jsonl", layout="prodigy").attrs["notes"][0]
    with pytest.raises(UsageError, match="json"):
        project.export("d.csv", layout="doccano")


def test_odd_tokens():
    assert made("a.conll", "Ann\tB-P\n\u00a0\tO\nleft\tO\n", "ner").export()["text"][0] == "Ann \u00a0 left"


def test_one_odd_cell_does_not_lose_its_class():
    with pytest.raises(AlloopError, match="row 3: the class 'c' has 'n/a'"):
        made("a.csv", "text,a,b,c\naa,1,0,1\nbb,0,1,n/a\ncc,0,1,0\n", "multilabel")


def test_a_long_run_of_empty_lists_at_the_end_is_not_labelled_yet():
    rows = [{"text": f"text {n}", "labels": ["a"] if n in (0, 2) else []} for n in range(30)]
    assert labels(made("a.jsonl", lines(*rows), "multilabel")) == {
        "text 0": ["a"],
        "text 1": [],
        "text 2": ["a"],
    }


def test_spaces_at_a_spans_ends_are_trimmed_unless_the_project_holds_them(monkeypatch):
    project = made(INPUTS / "span-with-space.jsonl", None, "ner")
    assert entities(project) == [[("Dunmere", "PLACE")], [("Port Averil", "PLACE")]]
    with monkeypatch.context() as released:
        released.setattr(EntityLabels, "trimmed", staticmethod(lambda value, text, kept: value))
        project = made("a.jsonl", lines({"text": TEXT, "entities": [[17, 26, "PLACE"]]}), "ner", "older")
    project.export("out.csv")
    assert project.add(["a.jsonl", "out.csv"]).labels == 0
    assert entities(project) == [[(" New York", "PLACE")]]
