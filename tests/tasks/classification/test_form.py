"""The search box, keys and descriptions of the form for classes, without a browser."""

from itertools import permutations

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from alloop import AlloopError
from alloop.notes import collecting
from alloop.settings import Settings
from alloop.tasks.classification.form import hotkeys
from alloop.tasks.classification.form.search import APART, tiers
from alloop.tasks.classification.task import Classification
from alloop.tasks.hints import spaced
from alloop.tasks.qa.task import QuestionAnswering

words = st.lists(st.sampled_from(["a", "b", "ab", "ba", "c1", "c10"]), min_size=1, max_size=4).map("_".join)


def searched(names, typed):
    """The names that the search box leaves, and the one that Enter ticks, as the editor works them out."""
    order = [pair for tier in tiers(tuple(names)) for pair in [(None, tier.guard), *tier.values.items()]]
    left = [index if index is None else names[index] for index, value in order if typed in value]
    return set(left) - {None}, next(iter(left), None)


@given(st.lists(words, min_size=2, max_size=12, unique=True))
@example(["exchange_rate", "card_wrong_exchange_rate", "rate_exchange", "rate", "C", "C++"])
def test_enter_ticks_a_class_only_for_its_name_or_a_text_that_finds_no_other(names):
    texts = {
        text for tier in tiers(tuple(names)) for value in tier.values.values() for text in value.split(APART)
    }
    for typed in {text[i:j] for text in texts for j in range(len(text) + 1) for i in range(j)}:
        found, ticked = searched(names, typed)
        meant = [name for name in names if typed.strip() in (name.lower(), spaced(name).lower())] or [*found]
        assert ticked == (meant[0] if len(meant) == 1 else None), typed


def test_a_name_is_found_by_its_words_in_any_order_and_with_words_left_out():
    long = "balance_not_updated_after_cheque_or_cash_deposit"
    names = ["lost_or_stolen_card", "lost_or_stolen_phone", "Fees (card, abroad)?", "topUpFailed", long]
    for typed in permutations(long.split("_"), 3):
        assert searched(names, " ".join(typed)) == ({long}, long)
    assert searched(names, "balance not updated cash deposit")[1] == long
    assert searched(names, "card stolen or lo")[1] == "lost_or_stolen_card"
    assert searched(names, "abroad card fees")[1] == "Fees (card, abroad)?"
    assert searched(names, "failed top")[1] == "topUpFailed"
    assert searched(names, "stolen lost") == ({"lost_or_stolen_card", "lost_or_stolen_phone"}, None)


def test_many_long_names_keep_the_form_small_and_are_found_by_any_two_words():
    names = [f"claim_{n}_was_refused_by_insurer" for n in range(200)]
    assert (
        len(
            Classification(Settings(), dict(zip(map(str, range(1, 201)), names, strict=True))).form.config("")
        )
        < 300_000
    )
    assert searched(names, "insurer 150")[1] == names[150]


def keys_of(task, shown):
    named = hotkeys._keys_in(shown).items()
    return {key: task.classes.find(name) for key, name in named if name and key != "shift+0"}  # "no class"


@given(
    st.integers(2, 24), st.lists(st.tuples(st.sampled_from(["add", "merge", "rename"]), st.integers(0, 99)))
)
def test_a_key_stays_with_its_class_through_any_changes(size, changes):
    task = Classification(Settings(), {str(n + 1): f"class {n}" for n in range(size)})
    table, shown = task.classes, task.form.config("")
    for step, (change, pick) in enumerate(changes):
        before, ids = keys_of(task, shown), list(table.names)
        chosen = ids[pick % len(ids)]
        if change == "add":
            table.add(f"new {step}")
        elif change == "rename":
            table.rename(chosen, f"renamed {step}")
        elif len(ids) > 2:
            table.merge(chosen, into := ids[(pick + 1) % len(ids)])
            before = {key: into if held == chosen else held for key, held in before.items()}
        with collecting() as notes:
            shown = task.form.config(shown)
        after = keys_of(task, shown)
        assert before.items() <= after.items() and not notes
        assert all(key.isdigit() for key in after)
        assert "<Filter" in shown or set(after.values()) == set(table.names)


def test_a_class_that_is_a_digit_has_that_key():
    held = hotkeys.assign(["unsure", "0", "1", "2"], {}, "")
    assert held == {"0": ["0"], "1": ["1"], "2": ["2"], "unsure": ["3"]}


def test_the_released_search_box_keeps_its_key_and_the_classes_their_digits():
    task = Classification(Settings(), {str(n): f"c{n}" for n in range(1, 17)})
    choices = "".join(f'<Choice value="{name}"/>' for name in task.classes.names.values())
    with collecting() as notes:
        shown = task.form.config(f'<View><Filter name="filter"/><Choices>{choices}</Choices></View>')
    assert keys_of(task, shown) == dict(zip("234567890", "123456789", strict=True))
    assert 'hotkey="1,/"' in shown
    assert "'q', 'w', 'e', 't', 'a', 's', 'd' no longer tick" in str(notes[0])


def test_descriptions_follow_their_classes_and_a_typo_is_named():
    described = Settings().changed({"annotation.descriptions": {"a": "First\0", "B": "Second"}})
    task = Classification(described, {"1": "a", "2": "b", "3": "c"})
    task.classes.merge("2", "1")
    task.classes.rename("1", "both")
    [offered] = task.form.offer(["1"], {}).data["suggested"]
    assert "both" in offered["html"] and "First\ufffd<br>Second" in offered["html"]

    with pytest.raises(AlloopError, match=r"'B', which is not a class. The nearest is 'b2'"):
        Classification(described, {"1": "a", "2": "b2"}).form.config("")
    with pytest.raises(AlloopError, match="Question answering has no classes"):
        QuestionAnswering(described, {})
