"""Describes the annotators, in the sentences and the table that the terminal and the report share."""

from alloop.nouns import worded
from alloop.results import Agreement, Annotator, Concern
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count

WHAT_TO_DO = (
    "Read some of their answers, which you can get from `alloop export --annotators --out FILE`. If those "
    "are careless, add the name to `excluded` in alloop.toml. `alloop acquire` then sends their items again."
)


def standing_out(annotators: list[Annotator]) -> list[str]:
    """Return a sentence for each person who stands out, followed by what to do about it."""
    found = [f"{each.name} stands out: {worded(_concern(each))}." for each in annotators if each.stands_out]
    return [*found, worded(WHAT_TO_DO)] if found else []


def _concern(person: Annotator) -> str:
    if person.stands_out == Concern.SUGGESTIONS:
        return "they keep nearly every suggestion, even where another model and their colleagues would not"
    if person.stands_out == Concern.COLLEAGUES:
        return (
            f"they agree with their colleagues {person.agreement:.0%} of the time, while the colleagues "
            f"agree with each other {person.colleagues_agree:.0%}"
        )
    assert person.judged is not None
    if person.judged.match >= person.judged.expected:
        return (
            "models trained on other people's answers find this person's answers far less plausible than "
            "the colleagues' answers"
        )
    return (
        f"they agree {person.judged.match:.0%} of the time with models trained on other people's answers, "
        f"while their colleagues would agree about {person.judged.expected:.0%} of the time on the same items"
    )


def noisy_labels(annotators: list[Annotator], agreement: Agreement | None) -> str | None:
    """Say what the test score means, if there are signs that some labels are wrong."""
    if any(each.stands_out for each in annotators):
        cause = "An annotator stands out"
    elif agreement and agreement.share < 1:
        cause = f"Annotators agree {min(agreement.share, 0.99):.0%} of the time"
    else:
        return None
    return (
        f"{cause}, so the score measures agreement with noisy labels. The model may be right more often "
        "than the score says."
    )


def missing_answers(items: int) -> str:
    return (
        f"A second answer is missing for {count(items, 'item')}. Only another person can give it, under "
        "their own login or name."
    )


def team_listing(annotators: list[Annotator], agreement: Agreement | None, unnamed: int = 0) -> Listing:
    """Make the table of annotators. `unnamed` counts the answers that have no annotator's name."""
    cells: dict[str, list[Cell]] = {
        "annotator": [
            each.name + " (excluded)" * each.excluded + " (stands out)" * bool(each.stands_out)
            for each in annotators
        ],
        "labels": [each.labels for each in annotators],
        "skipped": [each.skipped for each in annotators],
        "median time": [
            None if each.median_seconds is None else f"{each.median_seconds:.1f} s" for each in annotators
        ],
        # The report draws a bar for a number, but not for text. A higher share is no better here.
        "took suggestion": [None if each.accepted is None else f"{each.accepted:.1%}" for each in annotators],
    }
    cells = {name: column for name, column in cells.items() if any(cell is not None for cell in column)}
    captions = []
    if any(each.judged for each in annotators):
        cells["matches models"] = [each.judged.match if each.judged else None for each in annotators]
        cells["expected"] = [each.judged.expected if each.judged else None for each in annotators]
        captions.append(
            "At the last `retrain`, each person was compared with models that never saw their labels. "
            "The expected match is what colleagues reach on equally hard items. Neither figure says how "
            "often the person is right. The models differ between people, so compare only within a row."
        )
    if agreement:
        cells["agrees"] = [each.agreement for each in annotators]
        alpha = "" if agreement.alpha is None else f" (Krippendorff's alpha {agreement.alpha:.2f})"
        items = count(agreement.items, "item")
        captions.append(
            f"Agreement: {agreement.share:.1%} on the {items} that several people answered{alpha}."
        )
    if not captions:
        captions.append(
            "These figures do not say who is right. `retrain` compares people once two have 20 labels each."
        )
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    rows += [["(no name)", unnamed, *[None] * (len(cells) - 2)]] if unnamed and rows else []
    return Listing("Annotators", list(cells), rows, caption=" ".join(captions))
