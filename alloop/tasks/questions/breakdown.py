"""Shows how a table's cells go wrong: each question's kinds of mistake, and some mistakes in their texts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from alloop.files.offsets import Span
from alloop.frames import Examples, confidence_column
from alloop.results import MistakeKind
from alloop.tasks.listing import Cell, Listing, Passage, marked
from alloop.tasks.metric import Mistake
from alloop.tasks.questions.cells import cells_of, wordings

SHOWN_MISTAKES = 20
_KINDS = {
    MistakeKind.NO_ANSWER: "missed the answer",
    MistakeKind.NEEDLESS_ANSWER: "needless answer",
    MistakeKind.OTHER_SPAN: "other words",
    MistakeKind.TOO_LONG: "too long",
    MistakeKind.TOO_SHORT: "too short",
    MistakeKind.MISSED: "too few answers",
    MistakeKind.ADDED: "too many answers",
}


def cell_breakdown(
    mistakes: Sequence[list[Mistake]], items: Examples, names: Mapping[str, str]
) -> list[Listing]:
    """Return both tables. `mistakes` has each text's, and `names` has each question's name by its id."""
    counts = Counter((each.right, each.kind) for each in chain(*mistakes))
    kinds = [kind for kind in _KINDS if any(counts[question, kind] for question in names)]
    rows: list[list[Cell]] = [
        [name, *(counts[question, kind] for kind in kinds)] for question, name in names.items()
    ]
    columns = ["question", "text", "mistake", "confidence"]
    return [
        Listing(
            "How the cells go wrong",
            ["question", *(_KINDS[kind] for kind in kinds)],
            rows if kinds else [],
            caption="Each number counts wrong test cells.",
        ),
        Listing(
            "Wrong cells",
            columns,
            _surest_mistakes(mistakes, items, names),
            columns,
            caption="These are the mistakes that the model is surest of, for each question in turn. People's "
            "words are marked in green, and the model's are underlined in red.",
        ),
    ]


def _surest_mistakes(
    mistakes: Sequence[list[Mistake]], items: Examples, names: Mapping[str, str]
) -> list[list[Cell]]:
    found: dict[str, list[tuple[float | None, str, Mistake]]] = {question: [] for question in names}
    for item, own in zip(items.to_dict("records"), mistakes, strict=True):
        for each in own:
            confidence = item.get(confidence_column(each.right), -1)
            found[each.right].append((confidence if confidence >= 0 else None, item["text"], each))
    ranked = (sorted(own, key=lambda case: -(case[0] or 0)) for own in found.values())
    in_turn = [*filter(None, chain(*zip_longest(*ranked)))][: max(SHOWN_MISTAKES, len(names))]
    return [
        [names[each.right], _passage(each, text), _KINDS[each.kind], confidence]
        for confidence, text, each in in_turn
    ]


def _passage(mistake: Mistake, text: str) -> Passage:
    right, said = (cells_of(value, [mistake.right])[mistake.right] for value in mistake.values or ())
    return marked(text, _one_place_each(right, said, text), _one_place_each(said, right, text))


def _one_place_each(spans: list[Span], others: list[Span], text: str) -> list[Span]:
    """Keep one place of each answer, and prefer one that the `others` have, since only the words count."""
    return [min(places, key=lambda span: span not in others) for places in wordings(spans, text).values()]
