"""Tokens and tags, laid out as the well-known corpora have them. The texts are synthetic."""

import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.files.entities import token_table
from alloop.files.entities.tags import tagged
from alloop.files.entities.tokens import texts_of
from alloop.files.formats.conll import read_conll, write_conll
from alloop.files.read import Input
from alloop.loop.intake.user_files import open_file
from alloop.settings import Settings
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.ner.task import Entities
from tests.support.paths import INPUTS

FERRIES = [
    "Ferries leave [Port Averil PLACE] daily",
    "[Quillon Mills FIRM] hired forty",
    "Snow closed [Dunmere PLACE]",
]
NESTED = [FERRIES[0], "[[Quillon PLACE] Mills FIRM] hired forty", FERRIES[2]]
TRIP = ["[Ana Lima PER] left [Oslo LOC]", "She left"]


def read(path, content=None, **data):
    """Each text, with its entities in brackets."""
    if content is not None:
        Path(path).write_text(content)
    task = Entities(Settings.model_validate({"task": "ner", "data": data}), {})
    file, shown = open_file(Input(Path(path)), task), []
    for text, value in zip(file.rows["text"], task.labels.read(file.table, file.rows), strict=True):
        marks = [""] * (len(text) + 1)
        for start, end, class_id in entities_of(value or ""):
            marks[start] += "["
            marks[end] = f" {task.classes.names[class_id]}]{marks[end]}"
        shown.append("".join(mark + letter for mark, letter in zip(marks, [*text, ""], strict=True)))
    return shown


def trip(line, tags="B-PER I-PER O B-LOC O O", above="", between="\n", ending="\n"):
    """Two sentences, in which `line` lays out each token."""
    words = zip(["Ana", "Lima", "left", "Oslo", "She", "left"], tags.split(), (1, 2, 3, 4, 1, 2), strict=True)
    lines = [line.format(word=word, tag=tag, n=n, s=at // 4) for at, (word, tag, n) in enumerate(words)]
    return "".join(above + between.join(each) + "\n" + ending for each in (lines[:4], lines[4:]))


def made(path, folder="project"):
    project = Project(folder)
    project.init(path, task="ner", encoder="ngram", test_size=0)
    return project


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("numbered-with-marker.conll", FERRIES),
        ("token-bar-tag.iob", FERRIES),
        ("sentence-per-line.iob", FERRIES),
        ("numbered-two-tag-columns.tsv", FERRIES),
        ("tags-without-prefix.txt", FERRIES),
        ("two-tag-columns.conll", NESTED),
        ("token-with-space.conll", [FERRIES[0], "[Quillon Mills FIRM] hired"]),
        ("spacy-annotator.json", [FERRIES[0], FERRIES[2]]),
        ("chinese-characters.conll", ["渡轮从[青石港 地点]出发", "[白鹭纺织厂 公司]招工"]),
        ("chinese-bmes.conll", ["渡轮从[青石港 地点]出发"]),
    ],
)
def test_small_files(name, expected):
    assert read(INPUTS / name) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "conll2003.testa",
            "-DOCSTART- -X- -X- O\n\n" + trip("{word} NNP B-NP {tag}", "I-PER I-PER O I-LOC O O"),
        ),
        ("conll2002.txt", "-DOCSTART- -DOCSTART- O\n" + trip("{word} N {tag}")),
        ("wikiann", trip("en:{word}\t{tag}")),
        ("few-nerd.txt", trip("{word}\t{tag}", "PER PER O LOC O O")),
        ("multiconer.conll", trip("{word} _ _ {tag}", above="# id 7f3a\tdomain=en\n")),
        ("universal.iob2", trip("{n}\t{word}\t{tag}\t-\tkim", above="# sent_id = 1\n# text = Type O\n")),
        ("sentence-names.tsv", "sentence\tword\ttag\n" + trip("doc{s}\t{word}\t{tag}", ending="")),
        ("names-once.tsv", re.sub(r"(?m)^(?!.*(Ana|She))\w+", "", trip("{s}\t{word}\tNN\t{tag}", ending=""))),
        ("mit.bio", trip("{tag}\t{word}")),
        ("naver.txt", trip("{n}\t{word}\t{tag}", "PER_B PER_I - LOC_B - -")),
        ("lst20.txt", trip("{word}\tNN\t{tag}\tI_CLS", "B_PER E_PER O B_LOC O O")),
        ("zeros.bmes", trip("{word}  {tag} ", "B-PER E-PER 0 S-LOC 0 0")),
        ("small-letters.conll", trip("{word} {tag}", "b-PER l-PER o u-LOC o o")),
        ("spacy.iob", trip("{word}|NNP|{tag}", between=" ", ending="")),
        ("stanford.txt", trip("{word}/{tag}", "PER PER O LOC O O", between=" ", ending="")),
        (
            "ontonotes.v4_gold_conll",
            "#begin document (nw/a); part 000\n"
            + trip("nw/a  0  {n}  {word}  NN  *  -  -  -  -  {tag}  -", "(PER* *) * (LOC) * *")
            + "#end document\n",
        ),
        (
            "pairs.jsonl",
            '["Ana Lima left Oslo", {"entities": [[0, 8, "PER"], [14, 18, "LOC"]]}]\n["She left", {}]',
        ),
    ],
    ids=lambda value: value[:30].partition("\n")[0],
)
def test_corpora(name, content):
    assert read(name, content) == TRIP


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("李0\tB-PER.NAM\n明1\tI-PER.NAM\n来0\tO\n10\tO\n", "[李明 PER.NAM]来1"),
        ("ไป\tO\n \tO\nเชียง\tB-LOC\nใหม่\tI-LOC\n", "ไป [เชียงใหม่ LOC]"),
        ("## 1\t<서울:LC>에 간다\n서\tB-LC\n울\tI-LC\n에\tO\n \tO\n간\tO\n다\tO\n", "[서울 LC]에 간다"),
        ('""""\tO\nOslo\tB-LOC\n', '" [Oslo LOC]'),
        ("<doc>\n\n1 To O\n2 Oslo B-LOC\nx or O\n4 not O\n", "To [Oslo LOC] or not"),
        ("Sore B\nthroat I\nagain O\n", "[Sore throat entity] again"),
        ("# O\n#oslo LOC\n#a=b O\nto O\n", "# [#oslo LOC] #a=b to"),
        ("1 O\n2 B-DAY\n", "1 [2 DAY]"),
        ("1/2/O Oslo/LOC or/O\n", "1/2 [Oslo LOC] or"),
        ("Ana NNP B-NP O\nleft VBD B-VP O\n", "Ana left"),
    ],
)
def test_odd_tokens_and_tags(content, expected):
    assert read("a.conll", content) == [expected]


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("他 2 0 0 8 年 来 ， 好", "他2008年来，好"),
        ("私 は New York の コーヒー が 好き 。", "私はNew Yorkのコーヒーが好き。"),
        ("Beijing ( 北 京 ) is very large", "Beijing ( 北京 ) is very large"),
        ("서울 에서 왔다", "서울 에서 왔다"),
    ],
)
def test_spaces_come_only_where_the_script_has_them(tokens, text):
    assert texts_of([tokens.split()]) == [text]


def test_rival_columns_of_tags_are_named_and_either_can_be_read():
    with pytest.raises(AlloopError, match=r"2 columns of tags.*`--label-column ner_tags`"):
        read("a.conll", "Ana B-PER B-FIRM\nleft O O\nOslo B-LOC B-LOC\n")
    assert read("a.conll", label_column="ner_tags") == ["[Ana PER] left [Oslo LOC]"]
    assert read("a.conll", label_column="ner_tags_2") == ["[Ana FIRM] left [Oslo LOC]"]
    assert read("a.conll", label_column="") == ["Ana left Oslo"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", trip("{word} {tag}") * 2 + "To O\nOslo X-LOC\n", "line 18: 'X-LOC' is not a tag"),
        ("a.conll", "Ana B-PER\nleft O\nOslo B-LOC B-CITY\n", "line 3 has 3 fields, where the others have 2"),
        ("a.conll", "Ana\tLima\tB-PER\nleft\tO\nus\tO\n", "line 1 has 3 fields"),
        ("a.txt", "Two trips\n\n" + trip("{word} {tag}") * 2, "line 1: 'trips' is not a tag"),
        ("a.conll", "Ana B-PER\nleft\n", "line 2 needs a token and then its tag"),
        ("a.conll", "Ana NNP\nleft VBD\n", "line 1: 'NNP' is not a tag"),
    ],
)
def test_a_refusal_names_the_line(name, content, message):
    with pytest.raises(AlloopError, match=message):
        read(name, content)


def test_texts_and_tables_are_not_taken_for_tokens():
    assert read("a.txt", "My blood is type O\nMine is type A\nHers is O\n")[0] == "My blood is type O"
    rows = "".join(f"{n}\tS-{n}\tIt rains\t{'O' if n else 'B-claim'}\n\t\t\t\n" for n in range(12))
    assert read("a.tsv", "id\tticket\ttext\tkind\n" + rows) == ["It rains"] * 12


def test_tokens_are_the_same_whatever_the_entities():
    text = "Ann's anti-Oslo trip, U.S. 3.5 青石港，서울에"
    tokens = [*["Ann", "'s", "anti", "-", "Oslo", "trip", ",", "U.S.", "3.5"], *"青石港，서울에"]
    for start in range(len(text)):
        assert tagged(text, [(start, start + 2, "X")])[0] == tokens


@given(st.lists(st.sampled_from([*"#=|/O1 \t\n青é\u0301\ufeff\x1c🙂", "-DOCSTART-", "word"]), min_size=1))
def test_any_text_comes_back_from_conll(tmp_path_factory, pieces):
    path, text = tmp_path_factory.getbasetemp() / "any.conll", "".join(pieces) + "."
    write_conll(
        pa.table({"text": [text], "entities": [[{"start": 0, "end": len(text), "label": "X"}]]}), path
    )
    [tokens] = read_conll(path, "utf-8").values("tokens")
    assert "".join("".join(tokens).split()) == "".join(text.replace("\ufeff", "").split())


def test_exports_come_back_and_change_nothing():
    rows = pd.concat(
        pd.read_json(INPUTS / name, lines=True)
        for name in ("chinese-entities.jsonl", "class-with-space.jsonl")
    )
    rows.loc[len(rows)] = ["Osloers like Oslo", [[0, 4, "地点"], [13, 17, "地点"]]]
    rows.to_json("in.jsonl", orient="records", lines=True)
    project = made("in.jsonl")
    [note] = project.export("out.conll").attrs["notes"]
    assert "1 entity began or ended within a word" in note
    assert Path("out.conll").read_text().startswith("渡\tO\n轮\tO\n从\tO\n青\tB-地点\n石\tI-地点\n")
    project.export("tokens.jsonl", layout="tokens")
    added = project.add(["out.conll", "tokens.jsonl"])
    assert (added.rows, added.labels) == (0, 0)
    assert read("out.conll")[0] == "渡轮从[青石港 地点]出发，明天回来。"

    Path("out.conll").write_text(Path("out.conll").read_text().replace("Oslo\tB-地点", "Oslo\tO"))
    assert project.add("out.conll").labels == 1
    assert project.export()["entities"].iloc[-1] == [{"start": 0, "end": 4, "label": "地点"}]


def test_a_project_with_spaces_between_its_characters_knows_its_files(monkeypatch):
    row = {"id": "7", "tokens": [*"去青石港"], "ner_tags": ["O", "B-地点", "I-地点", "I-地点"]}
    Path("hub.jsonl").write_text(json.dumps(row))
    files = [INPUTS / "chinese-characters.conll", "hub.jsonl"]
    with monkeypatch.context() as released:
        released.setattr(token_table, "texts_of", lambda rows: [*map(" ".join, rows)])
        project = made(files)
    assert project.export("out.conll")["text"][0] == "渡 轮 从 青 石 港 出 发"
    added = project.add([*files, "out.conll"])
    assert (added.rows, added.labels) == (0, 0)


def test_classes_that_would_share_a_tag_are_not_exported():
    entities = [{"start": 0, "end": 1, "label": "a b"}, {"start": 2, "end": 3, "label": "a_b"}]
    with pytest.raises(AlloopError, match="'a b', 'a_b' would have the same tag"):
        write_conll(pa.table({"text": ["x y"], "entities": [entities]}), Path("a.conll"))
