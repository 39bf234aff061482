"""Draws the report's plots. Each plot fits itself to a figure of any width."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from alloop.nouns import counted, worded
from alloop.report.figures import estimated_random
from alloop.report.finish import PURPOSES
from alloop.results import CurveMark, CurvePoint, Finish, Found, GainEstimate, RiskPoint, Screening, Simulated
from alloop.store.names import Arm, PickedBy
from alloop.wording import metric_name, percent

BLUE, GREY, PALE, GRID, INK = "#2f74c9", "#7d8592", "#d4d8de", "#e8eaee", "#1c2430"
COLOURS = [BLUE, "#d9730d", "#0f9a76", "#c04a9f", "#d0493f", "#8a6be0", "#9a8a20", "#1aa0c4"]
ARM_STYLES = {Arm.ACTIVE: ("alloop's picks, measured", BLUE), Arm.RANDOM: ("random, measured", GREY)}
MAP_STYLES = {
    "not picked": (PALE, "o"),
    "labelled at the start": ("#a3aab5", "o"),
    "random": (GREY, "x"),
    "cold start": (COLOURS[2], "^"),
    "audited": (BLUE, "+"),
    "searched for": (COLOURS[3], "s"),
    "picked by the model": (COLOURS[1], "o"),
}
WIDE, NARROW = 8.6, 3.6  # inches

Plot = Callable[[Figure], None]


def live_curve(
    points: list[CurvePoint], marks: Sequence[CurveMark], estimate: GainEstimate | None, figure: Figure
) -> None:
    """Plot a project's curve, with both arms and the estimate for random picks."""
    axes = _curve_axes(figure, points[-1].metric, words=any(point.words for point in points))
    for mark in marks:
        name = worded("classes changed") if mark is marks[0] else ""
        axes.axvline(mark.labels, color=COLOURS[1], linestyle=":", label=name)
    for number, segment in enumerate(sorted({point.segment for point in points})):
        own = [point for point in points if point.segment == segment]
        for arm, (name, colour) in ARM_STYLES.items():
            line = [(p.labels, p.words or 0, p.value, p.low, p.high) for p in own if p.arm == arm]
            _draw(figure, line, "" if number else name, colour)
        if number:
            start = min(point.labels for point in own)
            axes.axvline(start, color=GREY, linestyle=":", label="the pool grew" if number == 1 else "")
    if estimate:
        value, low, high = estimated_random(points, estimate)
        diamond: dict[str, Any] = {"fmt": "D", "color": GREY, "markerfacecolor": "none", "capsize": 4}
        bar = [[value - low], [high - value]]
        axes.errorbar(estimate.labels, value, bar, label="random, estimated", **diamond)
    _finish_curve(figure)


def simulated_curves(simulated: Simulated, figure: Figure) -> None:
    _curve_axes(figure, simulated.metric, words=bool(simulated.strategies[0].curve[-1].words))
    for index, strategy in enumerate(simulated.strategies):
        colour = GREY if strategy.name == PickedBy.RANDOM else COLOURS[index % len(COLOURS)]
        line = [(p.labels, p.words or 0, p.score.value, p.score.low, p.score.high) for p in strategy.curve]
        _draw(figure, line, strategy.name, colour)
    _finish_curve(figure)


def simulated_costs(simulated: Simulated, figure: Figure) -> None:
    """Draw a bar for each strategy, divided by what people's labels were for."""
    narrow, costs = figure.get_figwidth() < WIDE, simulated.costs
    figure.set_figheight(0.6 * len(costs) + (2.2 if narrow else 1.7))
    axes, names, starts = figure.subplots(), [each.name for each in costs], [0.0] * len(costs)
    for (purpose, words), colour in zip(PURPOSES.items(), [*COLOURS[3:5], *COLOURS[:3]], strict=True):
        shares = [sum(run.spent.get(purpose, 0) / run.items for run in c.runs) / len(c.runs) for c in costs]
        if any(shares):
            axes.barh(names, shares, 0.6, starts, color=colour, label=counted(f"labels {words}"))
            starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.barh(names, [1 - start for start in starts], 0.6, starts, color=PALE, label="left to the model")
    for place, cost in enumerate(costs):
        axes.plot([run.labels / run.items for run in cost.runs], [place] * len(cost.runs), "|", color=INK)
    axes.set(xlim=(0, 1), xlabel="share of the pool")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=1 if narrow else 2, frameon=False)


def found_against_read(screening: Screening, figure: Figure) -> None:
    axes, points = _axes(figure, 3.4), [Found(0, 0), *screening.progress]
    axes.plot([point.read for point in points], [point.found for point in points], color=BLUE)
    axes.axvspan(screening.read, screening.read + screening.unread, color=PALE, alpha=0.4, label="unread")
    axes.set(xlabel="items read", ylabel="positives found", xlim=(0, screening.read + screening.unread))
    axes.set_ylim(0, 1.1 * screening.found + 1)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(loc="lower right", frameon=False)


def way_to_target(finish: Finish, figure: Figure) -> None:
    """Plot how good the data set would have been at each `retrain`, against the labels that people gave."""
    narrow = figure.get_figwidth() < WIDE
    axes, points = _axes(figure, 4.0 if narrow else 3.8), finish.progress
    axes.axhline(
        finish.target, color=INK, linestyle="--", linewidth=1, label=f"target, {percent(finish.target)}"
    )
    line: dict[str, Any] = {"marker": "o", "markersize": 4}
    axes.plot([p.labels for p in points], [p.expected for p in points], color=BLUE, label="estimated", **line)
    if bounds := [(point.labels, point.promised) for point in points if point.promised is not None]:
        axes.plot(*np.array(bounds).T, color=COLOURS[2], label="lower bound, from the audit", **line)
    if finish.labels_left and not finish.certified:
        diamond: dict[str, Any] = {"color": COLOURS[1], "markerfacecolor": "none", "label": "forecast finish"}
        axes.plot(finish.by_people + finish.labels_left, finish.target, "D", **diamond)
    axes.set(xlabel=worded("items that people labelled"), ylabel="share of the data set that is right")
    low, high = axes.get_ylim()
    axes.set_ylim(max(0, min(low, finish.target - 0.02)), min(1.002, max(high, finish.target + 0.01)))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(4 if narrow else 10, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: percent(share))
    figure.legend(loc="outside lower center", ncols=1 if narrow else 4, frameon=False)


def risk_coverage(points: Sequence[RiskPoint], figure: Figure) -> None:
    axes = _axes(figure, 2.8)
    axes.plot([p.coverage for p in points], [p.risk for p in points], color=BLUE, marker="o", markersize=4)
    axes.set(xlabel="share kept, surest first", ylabel=worded("error rate on those"), xlim=(0, 1.02))
    axes.set_ylim(bottom=0, top=max(0.01, 1.1 * max(point.risk for point in points)))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def histogram(uncertainties: Sequence[float], figure: Figure) -> None:
    axes = _axes(figure, 2.8)
    axes.hist(uncertainties, bins=40, range=(0, max(1, *uncertainties)), color=BLUE, rwidth=0.9, log=True)
    axes.set(xlabel="uncertainty (higher is less sure)", ylabel=worded("items (log scale)"))
    axes.set_ylim(bottom=0.7)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()


def feature_map(places: pd.DataFrame, figure: Figure) -> None:
    axes = _axes(figure, 5.5)
    for kind, (colour, marker) in MAP_STYLES.items():
        if len(here := places[places["kind"] == kind]):
            style: dict[str, Any] = {"color": colour, "marker": marker, "s": 16, "linewidths": 0.8}
            axes.scatter(here["x"], here["y"], label=worded(kind), rasterized=True, **style)
    axes.set_axis_off()
    columns = 2 if figure.get_figwidth() < WIDE else 5
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, frameon=False, markerscale=1.5)


def _axes(figure: Figure, height: float) -> Axes:
    figure.set_figheight(height)
    return _styled(figure.subplots())


def _styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=GRID)
    axes.set_axisbelow(True)
    return axes


def _curve_axes(figure: Figure, metric: str, *, words: bool) -> Axes:
    """Add and return a panel for scores against labels. With `words`, add a second one against words."""
    narrow, units = figure.get_figwidth() < WIDE, ["training labels", "words in them"][: 1 + words]
    figure.set_figheight(3.2 * len(units) if narrow else 4.2)
    figure.subplots(len(units) if narrow else 1, 1 if narrow else len(units), sharey=True)
    for axes, unit in zip(figure.axes, units, strict=True):
        _styled(axes).set(xlabel=worded(unit))
        ticks = 4 if words or narrow else 10
        axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 2.5, 5, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    first = figure.axes[0]
    first.set(ylabel=f"test {metric_name(metric)}")
    first.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10]))
    first.yaxis.set_major_formatter(PercentFormatter(1))
    return first


def _draw(figure: Figure, line: Sequence[tuple[float | None, ...]], name: str, colour: str) -> None:
    """Draw a line and its interval in each panel. A point is (labels, words, score, low, high)."""
    if not line:
        return
    *amounts, scores, low, high = np.array(line, float).T
    for axes, x in zip(figure.axes, amounts, strict=False):
        axes.plot(x, scores, "o--" if colour == GREY else "o-", color=colour, markersize=4, label=name)
        if len(line) > 1:
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        else:
            axes.vlines(x, low, high, color=colour, alpha=0.5)


def _finish_curve(figure: Figure) -> None:
    for axes in figure.axes:
        axes.set_xlim(left=0)
    figure.axes[0].legend(loc="best", frameon=False)


def as_png(plot: Plot) -> bytes:
    return _saved(plot, WIDE, "png")


def as_svgs(plot: Plot) -> list[str]:
    """Render a plot for a wide screen and for a narrow one, in greys that follow the page's theme."""
    documents = (_saved(plot, width, "svg").decode() for width in (WIDE, NARROW))
    greys = {INK: "currentColor", GRID: "var(--line)"}
    return [
        re.sub("|".join(greys), lambda match: greys[match[0]], each[each.index("<svg") :])
        for each in documents
    ]


def _saved(plot: Plot, width: float, kind: str) -> bytes:
    inked = ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"]
    style: Any = dict.fromkeys(inked, INK) | {"svg.fonttype": "none"}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        # A class's name can be in any script. The browser draws an SVG's text, with fonts of its own.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        image, figure = io.BytesIO(), Figure(figsize=(width, 3), layout="constrained")
        plot(figure)
        blank: Any = dict.fromkeys(["Creator", "Date", "Format", "Type"]) if kind == "svg" else None
        figure.savefig(image, format=kind, dpi=160, transparent=kind == "svg", metadata=blank)
    return image.getvalue()
