"""The report: one HTML file that needs no network and runs no script, and its curve as PNG."""

from base64 import b64encode
from datetime import date
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from alloop.atomic import replacing
from alloop.report import figures, plots
from alloop.report.content import Details
from alloop.results import Reported, Simulated, Status
from alloop.tasks.listing import Cell, Listing, Passage
from alloop.wording import count, metric_name


def project_report(title: str, status: Status, details: Details, out: Path, *, text: bool) -> Reported:
    rows: list[list[Cell]] = [
        [labels, *figures.measured_cells(arms)]
        for (_, labels), arms in figures.by_budget(status.curve).items()
    ]
    method = (
        "Both arms use the same model and the same test items. The random arm is a true random sample, built "
        "from a share of each batch, so it is shorter. Bands are 95% intervals, and random's includes the "
        "luck of its draw."
    )
    if status.estimate:
        rows.append([status.estimate.labels, *figures.estimated_cells(status.curve, status.estimate)])
        method += (
            " The diamond is not measured: it carries on the trend of models trained on the labels that were "
            "drawn at random. Its bar is the 95% interval of the gain."
        )
    verdict = (
        status.verdict
        or "Nothing has been compared with random yet: that needs a labelled batch and test labels."
    )
    stale = (
        ["The model is older than the labels, and so are these figures."]
        if status.model_is_stale and status.metrics
        else []
    )
    changes = [
        f"At {count(mark.labels, 'label')} the classes changed: {mark.words}." for mark in status.marks
    ]
    page = {
        "title": title,
        "verdicts": verdict.split("\n\n"),
        "remarks": [*stale, *changes, *([status.outlook.advice] if status.outlook else [])],
        "team": figures.team_listing(status.annotators, status.agreement),
        "tiles": {f"test {metric_name(name)}": f"{value:.1%}" for name, value in status.metrics.items()}
        | {
            "training labels": f"{status.train_labels:,}",
            "test labels": f"{status.test_labels:,}",
            "still unlabeled": f"{status.unlabeled + status.out:,}",
        },
        "method": method,
        "summary": None,
        "curve_table": Listing("The curve in figures", ["labels", "alloop's picks", "random", "gain"], rows),
        "scope": "",
    }
    curve = plots.live_curve(status.curve, status.marks, status.estimate) if status.curve else None
    return _write(page, curve, details, out, text)


def simulation_report(simulated: Simulated, details: Details, out: Path, *, text: bool) -> Reported:
    page: dict[str, Any] = {
        "title": "Simulation",
        "verdicts": figures.simulated_verdicts(simulated),
        "remarks": [],
        "team": None,
        "tiles": {},
        "method": f"The real loop, replayed on labelled data with a simulated annotator, "
        f"for {count(len(simulated.seeds), 'seed')}. "
        "Every strategy uses the same model and test set. Bands are 95% intervals over the seeds.",
        "summary": figures.summary_listing(simulated),
        "curve_table": figures.curves_listing(simulated),
        "scope": f"What follows is the end of one run: "
        f"{simulated.strategies[0].name}, seed {simulated.seeds[0]}.",
    }
    return _write(page, plots.simulated_curves(simulated), details, out, text)


def _write(page: dict[str, Any], curve: bytes | None, details: Details, out: Path, text: bool) -> Reported:
    def shown(listing: Listing | None) -> Listing | None:
        return listing if text or listing is None else listing.without_text()

    templates = Environment(
        loader=PackageLoader("alloop.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["png"] = lambda image: "data:image/png;base64," + b64encode(image).decode()
    templates.tests["passage"] = lambda cell: isinstance(cell, Passage)
    html = templates.get_template("report.html").render(
        page,
        date=date.today().isoformat(),
        text=text,
        curve=curve,
        effort=details.effort,
        deferral=details.deferral and figures.deferral_listing(details.deferral, details.meaning_of_right),
        risk=details.deferral and plots.risk_coverage(details.deferral.risk_coverage),
        breakdown=[shown(listing) for listing in details.breakdown],
        scored=len(details.uncertainties),
        histogram=plots.histogram(details.uncertainties) if details.uncertainties else None,
        doubtful=shown(details.doubtful),
        map=None if details.map is None else plots.feature_map(details.map),
    )
    image = out.with_name(f"{out.stem}-curve.png")
    for path, content in [(out, html.encode()), (image, curve)]:
        if content:
            with replacing(path) as partial:
                partial.write_bytes(content)
    return Reported(str(out), str(image) if curve else None)
