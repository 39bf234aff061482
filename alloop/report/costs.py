"""Shows a simulation with a target accuracy: the share of the pool that people labelled, by strategy."""

from alloop.nouns import worded
from alloop.report.figures import with_interval
from alloop.results import Simulated, StrategyCost
from alloop.store.names import PickedBy
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count, percent


def costs_listing(simulated: Simulated) -> Listing:
    assert simulated.target
    rows: list[list[Cell]] = [
        [
            each.name,
            with_interval(each.share),
            with_interval(each.accuracy),
            f"{each.missed} of {len(each.runs)}",
        ]
        for each in simulated.costs
    ]
    seeds = len(simulated.seeds)
    spread = f"the means of {seeds} seeds, with 95% intervals" if seeds > 1 else "from one seed"
    caption = (
        f"The figures are in %, and are {spread}. The finished data sets were compared with the true labels. "
        "`random` has the same model and certificate, but the model's doubts choose none of its items."
    )
    columns = ["strategy", "labelled by people", "right", "missed the target"]
    return Listing(f"Finishing the pool at {percent(simulated.target)}", columns, rows, caption=caption)


def cost_verdicts(simulated: Simulated) -> list[str]:
    """Say how each strategy did against random picks, including where it lost."""
    [random] = [each for each in simulated.costs if each.name == PickedBy.RANDOM]
    return [worded(_verdict(each, random)) for each in simulated.costs if each is not random]


def _verdict(cost: StrategyCost, random: StrategyCost) -> str:
    saving, items = cost.saving, count(cost.runs[0].items, "item")
    assert saving
    words = (
        f"With {cost.name}, people labelled {cost.share.value:.0%} of the {items}. With random picks, they "
        f"labelled {random.share.value:.0%}."
    )
    if saving.low is None or saving.high is None:
        return f"{words} With only one seed, a small difference may be due to chance."
    outcome = (
        "beat" if saving.low > 0 else "lost to" if saving.high < 0 else "showed no clear difference from"
    )
    return f"{words} So it {outcome} random: the saving is {with_interval(saving, signed=True)} points."
