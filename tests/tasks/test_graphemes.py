"""A model's spans never cut a character that is made of several code points."""

from types import SimpleNamespace

import numpy as np
import pytest

from alloop.files.offsets import whole_characters
from alloop.models.text.ngrams import TOKEN
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.ner.model import EntityModel
from alloop.tasks.qa.learner import reader
from alloop.tasks.qa.spans import to_spans


@pytest.mark.parametrize("cluster", ["👨‍👩‍👧", "👍🏽", "🇳🇴", "❤️", "1️⃣", "e\u0301", "कि"])
def test_no_model_cuts_a_grapheme_cluster(cluster):
    text = f"𝒜 🇵🇪{cluster}Oslo"
    whole = 4, 4 + len(cluster)
    pieces = np.array([(n, n + 1) for n in range(*whole)])
    tagger, words = SimpleNamespace(classes=["1", "2"]), SimpleNamespace(text=text, spans=pieces)
    for piece in range(len(pieces)):
        answer = reader._value(text, SimpleNamespace(offsets=pieces), [piece + 1] * 2)
        tagged = EntityModel._value(tagger, words, [int(n == piece) for n in range(len(pieces))])
        assert to_spans(answer) == [whole]
        assert entities_of(tagged) == [(*whole, "1")]
    assert entities_of(EntityModel._value(tagger, words, [1, *[3] * len(pieces)])) == [(*whole, "1")]


def test_a_word_after_an_emoji_does_not_take_it_along():
    text = "I ❤️Oslo"
    start, end = whole_characters([*TOKEN.finditer(text)][-1].span(), text)
    assert text[start:end] == "Oslo"
