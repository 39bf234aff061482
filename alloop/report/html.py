"""Writes the report: one HTML file that needs no network and runs no script, and its curve as PNG."""

from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from alloop.atomic import replacing
from alloop.nouns import worded
from alloop.report import figures, plots
from alloop.report.answers import dated, first_screen
from alloop.report.content import Details
from alloop.report.costs import cost_verdicts, costs_listing
from alloop.report.finish import who_labels
from alloop.report.questions import DEFERRED_WHOLE, question_listings
from alloop.report.shares_section import SharesSection
from alloop.report.sources import confusion_listings, questions_listing, scores_listing, usage_listing
from alloop.report.team import team_listing
from alloop.results import Reported, Simulated, Status
from alloop.tasks.listing import Cell, Listing, Passage
from alloop.wording import count

OPTIONAL_SECTIONS = ("answers", "dated", "found", "sources", "states", "team", "summary", "scope", "usage")


def project_report(title: str, status: Status, details: Details, out: Path, *, text: bool) -> Reported:
    """Write a project's report, whose first screen is about the project's goal."""
    if not text:
        numbered = [replace(each, name=f"Annotator {n}") for n, each in enumerate(status.annotators, 1)]
        status = replace(status, annotators=numbered)
    rows: list[list[Cell]] = [
        [labels, *figures.measured_cells(arms)]
        for (_, labels), arms in figures.by_budget(status.curve).items()
    ]
    method = (
        "Both lines use the same kind of model and the same test items. The random line is shorter, since "
        "only a share of each batch is drawn at random. The bands are 95% intervals, and the random line's "
        "band also allows for which items happened to be drawn."
    )
    if status.estimate:
        rows.append([status.estimate.labels, *figures.estimated_cells(status.curve, status.estimate)])
        method += (
            " The diamond is an estimate, which extends the trend of models trained on the random labels. "
            "Its bar is the 95% interval of the gain."
        )
    remarks = [f"Test scores: {figures.scores_in_words(details.metrics)}."] if details.metrics else []
    remarks += [figures.baseline_in_words(status.baseline)] if status.baseline else []
    remarks += [f"At {count(m.labels, 'label')} the classes changed: {m.words}." for m in status.marks]
    page = {
        "title": title,
        "answers": first_screen(status, details, named=text),
        "dated": dated(status) if status.curve and not status.figures_are_current else None,
        "verdicts": status.verdict.split("\n\n")
        if status.verdict and figures.gain_in_a_sentence(status)
        else [],
        "finish": status.finish,
        "parts": who_labels(status.finish) if status.finish else [],
        "found": status.screening,
        "remarks": remarks,
        "sources": scores_listing(status, status.train_labels, status.test_labels),
        "source_details": [questions_listing(status.sources), *confusion_listings(status.confusions)],
        "usage": usage_listing(status.usage),
        "states": figures.states_listing(status),
        "team": team_listing(status.annotators, status.agreement, details.unnamed),
        "method": method,
        "curve_table": Listing("The curve in figures", ["labels", "alloop's picks", "random", "gain"], rows),
    }
    curve = partial(plots.live_curve, status.curve, status.marks, status.estimate) if status.curve else None
    way = partial(plots.way_to_target, status.finish) if status.finish and status.finish.progress else None
    return _write(page, curve, details, out, text, stand_in=way)


def simulation_report(simulated: Simulated, details: Details, out: Path, *, text: bool) -> Reported:
    method = (
        "The real loop was replayed on labelled data with a simulated annotator, for "
        f"{count(len(simulated.seeds), 'seed')}. Every strategy uses the same kind of model and the same"
    )
    first = simulated.costs[0].name if simulated.costs else simulated.strategies[0].name
    page: dict[str, Any] = {
        "title": "Simulation",
        "finish": None,
        "source_details": [],
        "remarks": [],
        "scope": "The rest of this report describes the end of one run: "
        f"{first}, with seed {simulated.seeds[0]}.",
    }
    if simulated.costs:
        page |= {
            "verdicts": cost_verdicts(simulated),
            "method": f"{method} certificate. The bars are means, and each tick is the end of one run.",
            "summary": costs_listing(simulated),
            "curve_table": None,
            "pictured": "The share of the pool that people labelled, for each strategy",
        }
        return _write(page, partial(plots.simulated_costs, simulated), details, out, text)
    page |= {
        "verdicts": figures.simulated_verdicts(simulated),
        "method": f"{method} test set. The bands are 95% intervals over the seeds.",
        "summary": figures.summary_listing(simulated),
        "curve_table": figures.curves_listing(simulated),
    }
    return _write(page, partial(plots.simulated_curves, simulated), details, out, text)


def _shown(listing: Listing | None, *, text: bool) -> Listing | None:
    allowed = listing.without_text() if listing and not text else listing
    return allowed and allowed.worded()


def _write(
    page: dict[str, Any],
    curve: plots.Plot | None,
    details: Details,
    out: Path,
    text: bool,
    stand_in: plots.Plot | None = None,
) -> Reported:
    """Write the page, and beside it a picture of the `curve`, or of the `stand_in` if there is no curve."""
    templates = Environment(
        loader=PackageLoader("alloop.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["svgs"] = lambda plot, *data: plots.as_svgs(partial(plot, *data))
    templates.filters["shown"] = partial(_shown, text=text)
    templates.filters["worded"] = worded
    templates.tests["passage"] = lambda cell: isinstance(cell, Passage)
    remark = f"{DEFERRED_WHOLE} " * bool(details.questions) + details.meaning_of_right
    html = templates.get_template("report.html").render(
        dict.fromkeys(OPTIONAL_SECTIONS) | page,
        date=date.today().isoformat(),
        text=text,
        curve=curve,
        details=details,
        shares=details.shares and SharesSection(details.shares),
        plots=plots,
        classes=figures.classes_listing(details.classes, details.classes_from),
        questions=question_listings(details.questions),
        deferral=details.deferral and figures.deferral_listing(details.deferral, remark),
    )
    image, pictured = out.with_name(f"{out.stem}-curve.png"), curve or stand_in
    for path, content in [(out, html.encode()), (image, plots.as_png(pictured) if pictured else None)]:
        if content:
            with replacing(path) as unfinished:
                unfinished.write_bytes(content)
    return Reported(str(out), str(image) if pictured else None)
