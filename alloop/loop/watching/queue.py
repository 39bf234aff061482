"""Reads the annotators' queue on one server from the project's records. Reviews are not part of it."""

from typing import TYPE_CHECKING

import pandas as pd

from alloop.loop.watching.team import RECENT
from alloop.store.log import latest_entries
from alloop.store.names import Source
from alloop.store.schema import State, StudioLink
from alloop.store.snapshot import Snapshot

if TYPE_CHECKING:
    from alloop.studio.client import Client

# Someone whose last answer is this much older than the newest one is taken to have left.
AT_WORK = pd.Timedelta(days=1)


def queued_rounds(state: State, server: str) -> dict[int, StudioLink]:
    """Return the link of each round that was sent to this server, by its number. Reviews are left out."""
    sent = [round_ for round_ in state.rounds if round_.to == Source.LABEL_STUDIO and not round_.review]
    return {each.number: each.studio for each in sent if each.studio and each.studio.server == server}


def queued(snapshot: Snapshot, server: str) -> int:
    """Count the tasks that nobody had answered or skipped at the last pull."""
    return int(snapshot.waiting["round"].isin(list(queued_rounds(snapshot.state, server))).sum())


def answer_count(client: "Client", state: State) -> int:
    """Ask the server how many annotations and skips it holds, which is a cheap sign of progress."""
    links = set(queued_rounds(state, client.server.name).values())
    return sum(client.answer_count(link) or 0 for link in links)


def answer_times(snapshot: Snapshot, server: str) -> dict[str, list[float]]:
    """Return the times, in seconds, of the recent answers and skips of each person at work."""
    numbers = list(queued_rounds(snapshot.state, server))
    log = snapshot.log[snapshot.log["round"].isin(numbers) & (snapshot.log["source"] == Source.LABEL_STUDIO)]
    answers = latest_entries(log).dropna(subset=["annotator", "answered_at"]).sort_values("answered_at")
    newest = answers["answered_at"].max()
    return {
        str(name): [moment.timestamp() for moment in moments.tail(RECENT + 1)]
        for name, moments in answers.groupby("annotator")["answered_at"]
        if newest - moments.iloc[-1] < AT_WORK
    }
