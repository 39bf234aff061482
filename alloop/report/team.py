"""The annotators in words and cells, the same in the terminal and in the report."""

from alloop.results import Agreement, Annotator, Concern
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count

WHAT_TO_DO = (
    "Read some of their answers, which `alloop export --annotators --out FILE` marks. If they are careless, "
    "add the name to `excluded` in alloop.toml, and `alloop acquire` sends their items again."
)


def standing_out(annotators: list[Annotator]) -> list[str]:
    """A sentence for each person who stands out, and then what to do."""
    found = [f"{each.name} stands out: {_concern(each)}." for each in annotators if each.stands_out]
    return [*found, WHAT_TO_DO] if found else []


def _concern(person: Annotator) -> str:
    if person.stands_out == Concern.SUGGESTIONS:
        return "they keep nearly every suggestion, even where another model and their colleagues would not"
    if person.stands_out == Concern.COLLEAGUES:
        return (
            f"they agree with their colleagues {person.agreement:.0%} of the time, where those agree with "
            f"each other {person.colleagues_agree:.0%}"
        )
    assert person.judged is not None
    if person.judged.match >= person.judged.expected:
        return (
            "models trained on other people's answers find theirs far less plausible than their colleagues'"
        )
    return (
        f"their answers match models trained on other people's {person.judged.match:.0%} of the time, where "
        f"their colleagues would match about {person.judged.expected:.0%} with the same models and items"
    )


def noisy_labels(annotators: list[Annotator], agreement: Agreement | None) -> str | None:
    """What a score means once some labels are known to be wrong."""
    if any(each.stands_out for each in annotators):
        cause = "An annotator stands out"
    elif agreement and agreement.share < 1:
        cause = f"Annotators agree {min(agreement.share, 0.99):.0%} of the time"
    else:
        return None
    return f"{cause}, so the score is agreement with noisy labels. The model may be right more often."


def missing_answers(items: int) -> str:
    return (
        f"A second answer is missing for {count(items, 'item')}. Only another person can give it, under "
        "their own login or name."
    )


def team_listing(annotators: list[Annotator], agreement: Agreement | None, unnamed: int = 0) -> Listing:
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
        # As text, which gets no bar, since more is not better.
        "took suggestion": [None if each.accepted is None else f"{each.accepted:.1%}" for each in annotators],
    }
    captions = []
    if any(each.judged for each in annotators):
        cells["matches models"] = [each.judged.match if each.judged else None for each in annotators]
        cells["expected"] = [each.judged.expected if each.judged else None for each in annotators]
        captions.append(
            "At the last `retrain`, each person was compared with models that never saw their labels. "
            "Expected is what colleagues reach on items as hard. Neither is how often the person is right. "
            "Each has other models, so compare along a row."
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
            "This does not say who is right. `retrain` compares people once two have 20 labels each."
        )
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    rows += [["(no name)", unnamed, *[None] * (len(cells) - 2)]] if unnamed and rows else []
    return Listing("Annotators", list(cells), rows, caption=" ".join(captions))
