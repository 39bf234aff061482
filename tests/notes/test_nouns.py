"""How a task's own nouns get into messages."""

from importlib import import_module
from pkgutil import iter_modules
from string import Formatter

import pytest

from alloop import notes
from alloop.nouns import counted, use_nouns, worded, wording
from alloop.tasks.questions.nouns import NOUNS
from alloop.wording import count


@pytest.fixture
def table():
    with wording():
        use_nouns(NOUNS)
        yield


@pytest.mark.parametrize(
    "general, own",
    [
        ("An item has a label. Classes: 3", "A text has an answer. Questions: 3"),
        ("Labels changed, so add 1,200 more labels.", "Answers changed, so add 1,200 more texts."),
        ("The model's 40 test labels, and people's items", "The model's 40 test texts, and people's texts"),
        ("The class 'first class' or \"it's a label\"", "The question 'first class' or \"it's a label\""),
        ("Run `alloop classes` on items.csv", "Run `alloop classes` on items.csv"),
        ("{items:# label} of {labels:,} labels", "{items:# text} of {labels:,} texts"),
        ("Label Studio has the labels", "Label Studio has the answers"),
    ],
)
def test_only_alloops_own_words_are_translated(table, general, own):
    assert worded(general) == worded(own) == own


def test_labels_are_counted_as_texts(table):
    assert (count(1, "label"), count(2, "class", "classes")) == ("1 text", "2 questions")
    assert counted("labels") == "texts"


def test_the_nouns_last_until_the_outermost_block_ends():
    use_nouns(NOUNS)
    assert worded("item") == "item"
    with wording():
        with wording():
            use_nouns(NOUNS)
        assert worded("item") == "text"
    assert worded("item") == "item"


def test_every_note_keeps_its_fields(table):
    def fields(template):
        parsed = Formatter().parse(template)
        return [each for _, name, spec, _ in parsed if name for each in (name, *fields(spec))]

    for module in iter_modules(notes.__path__):
        import_module(f"alloop.notes.{module.name}")
    templates = [kind.value for area in notes.Kind.__subclasses__() for kind in area]
    assert templates and all(fields(worded(each)) == fields(each) for each in templates)
