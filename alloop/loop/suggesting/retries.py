"""Chooses which of the items that were set aside are tried again. See docs/language-models.md.

A request can fail because of the item and the server together, as when a prompt exceeds the model's context.
Such items would gather at the front of the order, where they would use up or stop every run. So they are
**set aside**, each with its `cause`. A later run begins by trying a few for each cause. If the model replies
to one, the server has changed, and all that have this cause count as missing again.
"""

import pandas as pd

from alloop.frames import Items
from alloop.hashing import uniform
from alloop.language_model.exchange import Failure
from alloop.store.snapshot import Snapshot

# These causes last until the user changes the server, and trying them again can be billed.
LASTING = {Failure.TOO_LONG: "too_long", Failure.PROMPT_CUT: "prompt_cut", Failure.CUT_OFF: "cut_off"}
PASSING = {Failure.REJECTED: "rejected", Failure.MALFORMED: "malformed", Failure.SERVER_ERROR: "server_error"}
CAUSES = LASTING | PASSING
TRIED = 3  # the items that a run tries for each cause


def to_retry(snapshot: Snapshot, unanswered: Items, causes: dict[Failure, str], k: int, seed: int) -> Items:
    """Return the items to try first, among those that are set aside for one of these `causes`.

    They are each cause's shortest item, which is the likeliest to fit, and others that the `seed` draws.
    They take at most half of the `k` requests, unless the items that are missing leave more.
    """
    aside = unanswered[unanswered["cause"].isin(causes.values())]
    if aside.empty:
        return aside
    content = snapshot.with_content(aside[["key"]])
    lengths = pd.DataFrame({name: content[name].str.len() for name in snapshot.rules.content_columns})
    shortest = lengths.sum(axis="columns").groupby(aside["cause"]).idxmin()
    aside = aside.assign(luck=uniform(seed, "retry", aside["key"]) - aside.index.isin(shortest))
    aside = aside.sort_values("luck").assign(turn=lambda items: items.groupby("cause").cumcount())
    most = max(k // 2, k - int(unanswered["cause"].isna().sum()))
    return aside[aside["turn"] < TRIED].sort_values("turn", kind="stable").head(most)
