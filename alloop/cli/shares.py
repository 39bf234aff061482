"""The command `shares`."""

import shlex
from dataclasses import asdict
from pathlib import Path

from alloop.cli.common import Call
from alloop.cli.options import ENCODING, SHEET, argument, flag, option


def shares(
    call: Call,
    file: Path | None = argument("FILE", "A file of items. Default: the pool.", None),
    by: list[str] | None = option(
        "COLUMN", "A column to group by, or dates as `date:month`. May be repeated."
    ),
    out: Path | None = option("FILE", "Write a row for each class and group to this file."),
    audit: bool = flag("--audit", "Send a random sample of the items, to correct the shares with."),
    send: bool = flag("--send", "Send the audit, or else the new kinds of item, to Label Studio."),
    to: Path | None = option("FILE", "Write that batch to a file instead."),
    encoding: str | None = ENCODING,
    sheet: str | None = SHEET,
) -> None:
    """Estimate each class's share of the pool or of a file, with a 95% interval."""
    from pydantic import TypeAdapter

    from alloop.report.shares import show_shares
    from alloop.results import Shares

    table = call.project.shares(
        file, by=by or [], out=out, audit=audit, send=send, to=to, encoding=encoding, sheet=sheet
    )
    summary, table.attrs = TypeAdapter(Shares).validate_python(table.attrs), {}
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    document = asdict(summary) | {"shares": rows, "out": out and str(out)}
    call.report(document, lambda: show_shares(summary, table, out))

    options = [*(("--by", each) for each in by or []), ("--encoding", encoding), ("--sheet", sheet)]
    given = [word for name, value in options if value for word in (name, value)]
    again = shlex.join(["alloop", "shares", *([str(file)] if file else []), *given])
    pull = shlex.join(["alloop", "pull", *(["--from", str(to)] if to else [])])
    if summary.batch:
        then = f"`{again}`" if audit else "`alloop retrain`"
        call.advise(f"Once people have answered, run `{pull}`, and then {then}.")
    elif summary.audit_items:
        call.advise(f"Draw the audit: `{again} --audit --to audit.csv`, or `--send` for Label Studio.")
    elif any(group.to_send for group in summary.unlike or []):
        call.advise(f"Have the new kinds of item labelled: `{again} --to batch.csv`, or `--send`.")
