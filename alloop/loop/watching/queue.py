"""Reads the annotators' queue on one server from the project's records. Reviews are not part of it."""

from typing import TYPE_CHECKING

import pandas as pd

from alloop.loop.watching.team import RECENT
from alloop.store.log import latest_entries
from alloop.store.names import Source
from alloop.store.schema import Round, State
from alloop.store.snapshot import Snapshot

if TYPE_CHECKING:
    from alloop.studio.client import Client

# Someone whose last answer is this much older than the newest one is taken to have left.
AT_WORK = pd.Timedelta(days=1)


def queued_rounds(state: State, server: str) -> list[Round]:
    """Return the rounds that were sent to this server, without the reviews."""
    return [
        round_
        for round_ in state.rounds
        if round_.to == Source.LABEL_STUDIO
        and round_.studio
        and round_.studio.server == server
        and not round_.review
    ]


def queued(snapshot: Snapshot, server: str) -> int:
    """Count the tasks that nobody had answered or skipped at the last pull."""
    numbers = [round_.number for round_ in queued_rounds(snapshot.state, server)]
    return int(snapshot.waiting["round"].isin(numbers).sum())


def answer_count(client: "Client", state: State) -> int:
    """Ask the server how many annotations and skips it holds, which is a cheap sign of progress."""
    links = {round_.studio for round_ in queued_rounds(state, client.server.name)}
    return sum(client.answer_count(link) or 0 for link in links if link)


def answer_times(snapshot: Snapshot, server: str) -> dict[str, list[float]]:
    """Return the times, in seconds, of the recent answers and skips of each person at work."""
    numbers = [round_.number for round_ in queued_rounds(snapshot.state, server)]
    log = snapshot.log[snapshot.log["round"].isin(numbers) & (snapshot.log["source"] == Source.LABEL_STUDIO)]
    answers = latest_entries(log).dropna(subset=["annotator", "answered_at"]).sort_values("answered_at")
    newest = answers["answered_at"].max()
    return {
        str(name): [moment.timestamp() for moment in moments.tail(RECENT + 1)]
        for name, moments in answers.groupby("annotator")["answered_at"]
        if newest - moments.iloc[-1] < AT_WORK
    }
