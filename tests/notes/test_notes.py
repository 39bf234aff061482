"""How notes are worded and collected."""

import ast
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pkgutil import iter_modules
from string import Formatter
from threading import Barrier

import pandas as pd
import pytest

from alloop import Project, notes
from alloop.notes import Kind, Note, collecting, noted, told
from alloop.results import Result
from tests.support.paths import ROOT


class Example(Kind):
    ROWS = "Left out {n:# row}."
    ENTRIES = """Skipped {n:# entry/entries}, such as
        {names:list 2}.{left:? There are {left:# file} left.}"""
    CUT = "Cut {n:# text} at {limit}, such as {example!r}."


def test_facts_are_worded_and_are_never_read_as_a_template():
    with collecting():
        Example.ENTRIES.tell(n=1200, names=iter(["{a}", "b  c", "d"]), left=2)
        Example.ENTRIES.tell(n=1, names=["a"], left=0)
        assert told() == [
            "Skipped 1,200 entries, such as '{a}', 'b  c' and 1 more. There are 2 files left.",
            "Skipped 1 entry, such as 'a'.",
        ]


def test_repeats_and_notes_about_nothing_are_dropped():
    with collecting() as collected:
        for number in (2, 0, 1, 2):
            Example.ROWS.tell_if_any(number)
    assert [(note.kind, note.facts) for note in collected] == [(Example.ROWS, {"n": n}) for n in (2, 1)]


def test_a_tally_counts_each_thing_once():
    with collecting():
        for part in (["b", "c"], [], ["a", "b"]):
            Example.CUT.tally(part, limit=5)
        Example.CUT.tally([], limit=9)
        assert told() == ["Cut 3 texts at 5, such as 'a'."]


def test_an_outer_verb_gets_an_inner_ones_notes_unless_that_failed_or_was_silenced():
    @noted
    def inner(number):
        Example.ROWS.tell(n=number)
        if number == 4:
            raise ValueError(number)
        return pd.DataFrame({"notes": ["a column of the user's"]})

    @noted
    def outer():
        Example.ROWS.tell(n=1)
        assert inner(2).attrs["notes"] == ["Left out 2 rows."]
        with collecting():
            inner(3)
        with pytest.raises(ValueError, match="4"):
            inner(4)
        return Result()

    Example.ROWS.tell(n=5)
    assert outer().notes == outer().notes == ["Left out 1 row.", "Left out 2 rows."]


def test_each_thread_gets_its_own_notes():
    together = Barrier(2, timeout=60)

    @noted
    def verb(number):
        together.wait()
        Example.ROWS.tell(n=number)
        together.wait()
        return Result()

    with ThreadPoolExecutor(2) as threads:
        assert [each.notes for each in threads.map(verb, (2, 3))] == [
            ["Left out 2 rows."],
            ["Left out 3 rows."],
        ]


def test_a_reading_that_is_thrown_away_leaves_no_note(tmp_path):
    # With the marks read as quoting, rows 2 and 3 would be one, and the empty row would be the third.
    (path := tmp_path / "a.tsv").write_text('text\tlabel\n"one\ta\ntwo"\tb\n\nthree\ta\n')
    added = Project(tmp_path / "project").init(path, encoder="ngram", test_size=0)
    [empty] = [note for note in added.notes if "nothing in any cell" in note]
    assert added.items == 3 and empty.endswith("row 4.")


class AnyFact(int):
    """A number that can also be listed, and so suits every format."""

    def __iter__(self):
        return iter("ab")


def fields_of(wording):
    for _, name, spec, _ in Formatter().parse(wording):
        yield from [name, *fields_of(spec)] if name else []


def test_every_kind_is_used_and_is_told_with_the_facts_that_it_words():
    """mypy cannot see into a template, and a missing fact would fail only once the verb's work is done."""
    for module in iter_modules(notes.__path__):
        import_module(f"alloop.notes.{module.name}")
    kinds = {str(kind): kind for area in Kind.__subclasses__() if area is not Example for kind in area}
    supplied, used = {"tell": set(), "tell_if_any": {"n"}, "tally": {"n", "example"}}, set()
    for path in (ROOT / "alloop").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                used.add(f"{node.value.id}.{node.attr}")
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in supplied:
                given = {keyword.arg for keyword in node.keywords} | supplied[node.func.attr]
                for name in {*map(ast.unparse, ast.walk(node.func))} & kinds.keys():
                    assert None in given or set(fields_of(kinds[name].value)) <= given, (path, name)
    assert kinds and not kinds.keys() - used
    for kind in kinds.values():
        assert "{" not in str(Note(kind, dict.fromkeys(fields_of(kind.value), AnyFact(2))))
