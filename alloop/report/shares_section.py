"""The report's section on the shares of the classes in the pool."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from alloop.nouns import worded
from alloop.report.plots import BLUE, GREY, GRID, INK, NARROW
from alloop.results import ClassShare, PoolShares, ShareBasis
from alloop.tasks.listing import Cell, Listing

MOST_PLOTTED = 20  # The table has every class.
LONGEST_NAME, LONGEST_ON_PHONE = 40, 18
LINE_HEIGHT = 0.26  # inches


@dataclass(frozen=True)
class SharesSection:
    shares: PoolShares

    @property
    def classes(self) -> list[ClassShare]:
        return sorted(self.shares.classes, key=lambda each: -each.share)

    @property
    def caption(self) -> str:
        legend = {
            ShareBasis.LABELS: "",
            ShareBasis.DRAW: " The lines are 95% intervals.",
            ShareBasis.MODEL: " `alloop shares --audit --send` draws a sample to correct it.",
        }
        largest = (
            f" The chart shows the {MOST_PLOTTED} largest classes."
            if len(self.classes) > MOST_PLOTTED
            else ""
        )
        return self.shares.statement + legend[self.shares.basis] + worded(largest)

    @property
    def listing(self) -> Listing:
        share = "uncorrected guess" if self.shares.basis == ShareBasis.MODEL else "share"
        rows: list[list[Cell]] = [[each.name, each.share, each.low, each.high] for each in self.classes]
        return Listing("The shares in figures", ["class", share, "low", "high"], rows)

    def plot(self, figure: Figure) -> None:
        classes, is_guess = self.classes[:MOST_PLOTTED], self.shares.basis == ShareBasis.MODEL
        share, low, high = np.array([(each.share, each.low, each.high) for each in classes]).T
        longest = LONGEST_ON_PHONE if figure.get_figwidth() <= NARROW else LONGEST_NAME
        names = [
            each.name if len(each.name) <= longest else each.name[: longest - 1] + "…" for each in classes
        ]
        figure.set_figheight(0.7 + LINE_HEIGHT * len(classes))
        axes, places = figure.subplots(), np.arange(len(classes))
        axes.barh(places, share, 0.65, color=GREY if is_guess else BLUE, alpha=0.75)
        if self.shares.basis == ShareBasis.DRAW:
            axes.errorbar(share, places, xerr=[share - low, high - share], fmt="none", color=INK, capsize=3)
        # A class's name is the user's text, and dollar signs in it must not start a formula.
        axes.set_yticks(places, names, parse_math=False)
        axes.set(xlim=(0, None), ylim=(len(classes) - 0.4, -0.6))
        axes.set_xlabel("uncorrected guess" if is_guess else worded("share of the pool's rows"))
        axes.xaxis.set_major_locator(
            MaxNLocator(4 if longest == LONGEST_ON_PHONE else 8, steps=[1, 2, 5, 10])
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x", color=GRID)
        axes.set_axisbelow(True)
