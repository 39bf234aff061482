"""The report's figures, as PNG."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from alloop.report.figures import estimated_random
from alloop.results import CurveMark, CurvePoint, GainEstimate, RiskPoint, Simulated
from alloop.store.schema import ACTIVE, RANDOM
from alloop.wording import metric_name

BLUE, GREY, PALE = "#1f63b5", "#6b7280", "#d4d8de"
COLOURS = [BLUE, "#d9730d", "#0f8a6a", "#b0388f", "#c23b31", "#7a5bd0", "#8a7a10", "#1aa0c4"]
MAP_STYLES = {
    "not picked": (PALE, "o"),
    "labelled at the start": ("#a3aab5", "o"),
    "random": ("#374151", "x"),
    "cold start": (COLOURS[2], "^"),
    "picked by the model": (COLOURS[1], "o"),
}


def live_curve(points: list[CurvePoint], marks: Sequence[CurveMark], estimate: GainEstimate | None) -> bytes:
    axes = _curve_axes(points[-1].metric)
    for mark in marks:
        axes.axvline(
            mark.labels, color=COLOURS[1], linestyle=":", label="classes changed" if mark is marks[0] else ""
        )
    segments = sorted({point.segment for point in points})
    for segment in segments:
        for arm, name, colour in [
            (ACTIVE, "alloop's picks, measured", BLUE),
            (RANDOM, "random, measured", GREY),
        ]:
            line = [
                (p.labels, p.value, p.low, p.high) for p in points if (p.segment, p.arm) == (segment, arm)
            ]
            _draw(axes, line, name if segment == segments[0] else "", colour)
        if segment != segments[0]:
            start = min(point.labels for point in points if point.segment == segment)
            axes.axvline(
                start, color=GREY, linestyle=":", label="the pool grew" if segment == segments[1] else ""
            )
    if estimate:
        value, low, high = estimated_random(points, estimate)
        axes.errorbar(
            estimate.labels,
            value,
            [[value - low], [high - value]],
            fmt="D",
            color=GREY,
            markerfacecolor="white",
            capsize=4,
            label="random, estimated",
        )
    return _curve_png(axes)


def simulated_curves(simulated: Simulated) -> bytes:
    axes = _curve_axes(simulated.metric)
    for index, strategy in enumerate(simulated.strategies):
        line = [(p.labels, p.score.value, p.score.low, p.score.high) for p in strategy.curve]
        _draw(axes, line, strategy.name, GREY if strategy.name == RANDOM else COLOURS[index % len(COLOURS)])
    return _curve_png(axes)


def risk_coverage(points: Sequence[RiskPoint]) -> bytes:
    axes = _axes(2.8)
    axes.plot([p.coverage for p in points], [p.risk for p in points], color=BLUE, marker="o", markersize=4)
    axes.set(xlabel="share that the model keeps, surest first", ylabel="wrong among those", xlim=(0, 1.02))
    axes.set_ylim(bottom=0, top=max(0.01, 1.1 * max(point.risk for point in points)))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _png(axes)


def histogram(uncertainties: Sequence[float]) -> bytes:
    axes = _axes(2.8)
    axes.hist(uncertainties, bins=40, range=(0, max(1, *uncertainties)), color=BLUE, rwidth=0.9, log=True)
    axes.set(xlabel="uncertainty (higher is likelier wrong)", ylabel="items (log scale)")
    axes.set_ylim(bottom=0.7)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()
    return _png(axes)


def feature_map(places: pd.DataFrame) -> bytes:
    axes = _axes(5.5)
    for kind, (colour, marker) in MAP_STYLES.items():
        if len(here := places[places["kind"] == kind]):
            axes.scatter(here["x"], here["y"], s=16, color=colour, marker=marker, linewidths=0.8, label=kind)
    axes.set_axis_off()
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5, frameon=False, markerscale=1.5)
    return _png(axes)


def _axes(height: float) -> Axes:
    axes = Figure(figsize=(8.6, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e8eaee")
    axes.set_axisbelow(True)
    return axes


def _curve_axes(metric: str) -> Axes:
    axes = _axes(4.2)
    axes.set(xlabel="training labels", ylabel=f"test {metric_name(metric)}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _draw(
    axes: Axes, line: Sequence[tuple[int, float, float | None, float | None]], name: str, colour: str
) -> None:
    if not line:
        return
    labels, values, low, high = np.array(line, float).T
    axes.plot(
        labels,
        values,
        color=colour,
        marker="o",
        markersize=4,
        label=name,
        linestyle="--" if colour == GREY else "-",
    )
    if len(line) > 1:
        axes.fill_between(labels, low, high, color=colour, alpha=0.15, linewidth=0)
    else:
        axes.vlines(labels, low, high, color=colour, alpha=0.5)


def _curve_png(axes: Axes) -> bytes:
    axes.set_xlim(left=0)
    axes.legend(loc="best", frameon=False)
    return _png(axes)


def _png(axes: Axes) -> bytes:
    image, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(image, format="png", dpi=160)
    return image.getvalue()
