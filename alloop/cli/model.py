"""The commands that train and use the model: `retrain`, `compare`, `check`, `status`, `predict`, `route`."""

import shlex
from pathlib import Path

import typer

from alloop.cli.common import Call
from alloop.cli.options import ENCODING, SHEET, argument, flag, option
from alloop.defaults import USUAL_CONFIDENCE
from alloop.report.console import say
from alloop.wording import count

ITEMS = argument("FILE", "A file of items. Default: the unlabeled items of the pool.", None)


def retrain(call: Call, no_pull: bool = flag("--no-pull", "Do not pull from Label Studio first.")) -> None:
    """Pull the answers, train a new model, and compare the picks with random ones."""
    call.report(call.project.retrain(pull=not no_pull), next_step=True)


def compare(
    call: Call,
    encoders: list[str] | None = argument("ENCODER", "Names or folders. Default: alloop's candidates.", None),
) -> None:
    """Train stronger models on the labels, compare their scores, and say which to use."""
    call.report(call.project.compare(*encoders or []))


def check(call: Call) -> None:
    """Test that this machine's device and precision give right results, and how fast."""
    call.report(checked := call.project.check())
    if not checked.agrees:
        raise typer.Exit(1)


def status(call: Call) -> None:
    """Show the counts, the open batches, the curve and the next step."""
    call.report(current := call.project.status())
    call.advise(current.next_step)


def predict(
    call: Call,
    out: Path = option("FILE", "A .csv, .tsv, .xlsx, .json, .jsonl or .parquet file to write.", ...),
    file: Path | None = ITEMS,
    encoding: str | None = ENCODING,
    sheet: str | None = SHEET,
    probabilities: bool = flag("--probabilities", "Add a column with the probability of each class."),
) -> None:
    """Write each item's prediction, confidence and uncertainty, with its text and your other columns."""
    predictions = call.project.predict(
        file, out=out, encoding=encoding, sheet=sheet, probabilities=probabilities
    )
    written = {"rows": len(predictions), "out": str(out), "notes": predictions.attrs["notes"]}
    call.report(
        written, lambda: say(f"Wrote {count(len(predictions), 'prediction')} to {out}."), next_step=True
    )


def route(
    call: Call,
    file: Path | None = ITEMS,
    target_accuracy: float | None = option("P", "The accuracy to promise, such as 0.95."),
    target_recall: float | None = option("R", "The share of the positive class to find, such as 0.95."),
    human_share: float | None = option("SHARE", "The share of the items that goes to people, such as 0.3."),
    confidence: float = option("P", "The confidence level of the promise.", USUAL_CONFIDENCE),
    score: str | None = option("NAME", "A strategy to rank the items by. Default: the model's uncertainty."),
    out: Path | None = option("FILE", "Write each item's prediction and route to this file."),
    send: bool = flag("--send", "Send people's share of the pool to Label Studio."),
    to: Path | None = option("FILE", "Write that share to a file as a batch."),
    audit: bool = flag("--audit", "Send a random sample of the items instead, to base the promise on."),
    trust: bool = flag("--trust", "Assume, without an audit, that the items are like the test set."),
    encoding: str | None = ENCODING,
    sheet: str | None = SHEET,
) -> None:
    """Divide items between the model and people, and promise how accurate the result is.

    Give one of --target-accuracy, --target-recall and --human-share.
    """
    from pydantic import TypeAdapter

    from alloop.report.terminal import show_routed
    from alloop.results import Routed

    rows = call.project.route(
        file,
        target_accuracy=target_accuracy,
        target_recall=target_recall,
        human_share=human_share,
        confidence=confidence,
        score=score,
        out=out,
        send=send,
        to=to,
        audit=audit,
        trust=trust,
        encoding=encoding,
        sheet=sheet,
    )
    routed = TypeAdapter(Routed).validate_python(rows.attrs)
    call.report(routed, lambda: show_routed(routed, out))
    options = {
        "--target-accuracy": target_accuracy,
        "--target-recall": target_recall,
        "--human-share": human_share,
        "--confidence": None if confidence == USUAL_CONFIDENCE else confidence,
        "--score": score,
        "--encoding": encoding,
        "--sheet": sheet,
    }
    given = [str(word) for option in options.items() if option[1] is not None for word in option]
    again = shlex.join(["alloop", "route", *([str(file)] if file else []), *given])
    if audit and routed.batch:
        pull = shlex.join(["alloop", "pull", *(["--from", str(to)] if to else [])])
        call.advise(f"Once people have answered, run `{pull}`, and then `{again}`.")
    elif routed.audit_items:
        first = f"Run `alloop withdraw {routed.batch.round}`, and then draw" if routed.batch else "Draw"
        call.advise(f"{first} the audit: `{again} --audit --to audit.csv`, or `--send` for Label Studio.")
    elif not file and routed.auto:
        first = "Add `--send` to have people label their share, then run" if routed.human else "Run"
        if routed.batch and routed.human:
            first = "Once people have answered, pull, then run"
        call.advise(f"{first} `alloop export --finished --out FILE`.")
