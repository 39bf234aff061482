"""Results for each class, and the classes that the model mixes up."""

from collections import Counter
from collections.abc import Mapping, Sequence

from alloop.tasks.listing import Cell, Listing

SHOWN_CONFUSIONS = 12


def class_breakdown(
    names: Mapping[str, str], truth: Sequence[str], predicted: Sequence[str], texts: Sequence[str]
) -> list[Listing]:
    pairs = Counter(zip(truth, predicted, strict=True))
    actual, guessed = Counter(truth), Counter(predicted)
    f1 = {c: 2 * pairs[c, c] / (actual[c] + guessed[c]) for c in names if actual[c] + guessed[c]}
    classes: list[list[Cell]] = [
        [names[c], actual[c], *(pairs[c, c] / n[c] if n[c] else None for n in (guessed, actual)), f1[c]]
        for c in sorted(f1, key=f1.__getitem__)
    ]
    examples = dict(zip(zip(truth, predicted, strict=True), texts, strict=True))
    confusions: list[list[Cell]] = [
        [names[right], names[guess], times, examples[right, guess]]
        for (right, guess), times in pairs.most_common()
        if right != guess
    ]
    return [
        Listing(
            "Results for each class",
            ["class", "test items", "precision", "recall", "F1"],
            classes,
            caption="Weakest first.",
        ),
        Listing(
            "Commonest confusions",
            ["class", "taken for", "times", "example"],
            confusions[:SHOWN_CONFUSIONS],
            {"example"},
        ),
    ]
