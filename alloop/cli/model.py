"""`retrain`, `compare`, `check`, `status`, `predict` and `route`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from alloop.cli.common import Call, EncodingOption, OutOption, SheetOption
from alloop.defaults import USUAL_CONFIDENCE
from alloop.report.console import say
from alloop.wording import count


def retrain(
    call: Call,
    no_pull: Annotated[bool, typer.Option("--no-pull", help="Train on the labels already here.")] = False,
) -> None:
    """Pull, train from scratch, and extend the curve."""

    call.report(call.project.retrain(pull=not no_pull), next_step=True)


def compare(
    call: Call,
    encoders: Annotated[
        list[str] | None,
        typer.Argument(metavar="ENCODER", help="Names or folders. Default: alloop's candidates."),
    ] = None,
) -> None:
    """Train stronger models on the labels, show what new items would gain, and say which to set."""
    call.report(call.project.compare(*encoders or []))


def check(call: Call) -> None:
    """Test this machine's device and precision, for right results and for speed."""
    call.report(checked := call.project.check())
    if not checked.agrees:
        raise typer.Exit(1)


def status(call: Call) -> None:
    """Show counts, the open batch, the curve and the next step."""
    call.report(current := call.project.status())
    call.advise(current.next_step)


def predict(
    call: Call,
    out: OutOption,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Default: the unlabeled pool.")] = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
) -> None:
    """Write each item's prediction, confidence and uncertainty."""
    predictions = call.project.predict(
        file, out=out, encoding=encoding, sheet=sheet, probabilities=probabilities
    )
    written = {"rows": len(predictions), "out": str(out), "notes": predictions.attrs["notes"]}
    call.report(
        written, lambda: say(f"Wrote {count(len(predictions), 'prediction')} to {out}."), next_step=True
    )


def route(
    call: Call,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Default: the unlabeled pool.")] = None,
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="P", help="The accuracy to certify, such as 0.95.")
    ] = None,
    target_recall: Annotated[
        float | None, typer.Option(metavar="R", help="Or the share of the positive class to find.")
    ] = None,
    human_share: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Or the share for people, such as 0.3.")
    ] = None,
    confidence: Annotated[
        float, typer.Option(metavar="P", help="How sure the guarantee is.")
    ] = USUAL_CONFIDENCE,
    score: Annotated[
        str | None, typer.Option(metavar="NAME", help="A strategy to rank by. Default: `uncertainty`.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For each item's prediction and route.")
    ] = None,
    send: Annotated[
        bool, typer.Option("--send", help="Send the pool's human share to Label Studio.")
    ] = False,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write that share as a batch file.")] = None,
    audit: Annotated[
        bool,
        typer.Option("--audit", help="Send a random audit of the pool or FILE instead, to certify from."),
    ] = False,
    trust: Annotated[
        bool,
        typer.Option("--trust", help="Assume, without an audit, that the items are like the test set."),
    ] = False,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
) -> None:
    """Mark each item `auto` or `human`, with a guarantee from a random draw of those items."""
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
        call.advise(f"Draw the audit: `{again} --audit --to audit.csv`, or with `--send` for Label Studio.")
    elif not file and routed.auto:
        first = (
            "Once people have answered, pull"
            if routed.batch
            else "Add `--send` to have people label their share"
        )
        call.advise(
            f"{first + ', then run' if routed.human else 'Run'} `alloop export --finished --out FILE`."
        )
