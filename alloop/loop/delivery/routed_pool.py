"""After the pool is routed, the model's labels are stored, and the human share can go out as a batch."""

import numpy as np

from alloop.annotation.base import Channel
from alloop.evaluation.routing.deferral import surest_first
from alloop.frames import Scored
from alloop.hashing import derive_seed
from alloop.loop.rounds import sending
from alloop.loop.rounds.acquire import acquired, finish_cut_off
from alloop.loop.rounds.batch import disguised
from alloop.loop.store import Store
from alloop.notes.delivery import DeliveryNote
from alloop.results import Acquired
from alloop.settings import Settings
from alloop.store.names import Arm, Lane, PickedBy, Route
from alloop.store.schema import ROUTING, ROUTING_SCHEMA
from alloop.store.snapshot import ItemState
from alloop.store.tables import to_arrow, write_parquet


def keep_routing(store: Store, answers: Scored, statement: str, *, failed: bool) -> None:
    if store.state.routing is not None:
        (DeliveryNote.ROUTING_KEPT if failed else DeliveryNote.ROUTING_REPLACED).tell()
    if failed:
        return
    with store.change() as change:
        store.state.routing = statement
        store.state.routing_classes = store.state.model.known_classes if store.state.model else []
        store.state.routing_excluded = store.state.excluded
        write_parquet(
            to_arrow(answers.assign(value=answers["predicted"]), ROUTING_SCHEMA), change.stage(ROUTING)
        )


def send_human_share(store: Store, settings: Settings, channel: Channel, answers: Scored) -> Acquired | None:
    if round_ := sending.cut_off_round(store.snapshot):
        return finish_cut_off(store, round_, channel)
    free, human = store.snapshot.having(ItemState.UNLABELED), answers[answers["route"] == Route.HUMAN]
    items = free[free.index.isin(human.index)][["key", "id", "lane"]].join(human[["predicted", "score"]])
    if items.empty:
        DeliveryNote.NOTHING_TO_SEND.tell()
        return None
    number = len(store.state.rounds) + 1
    items = store.snapshot.with_content(items.iloc[surest_first(items)[::-1]]).assign(
        arm=Arm.ROUTE,
        picked_by=PickedBy.ROUTE,
        rank=np.arange(1, len(items) + 1),
        round=number,
        prediction=lambda items: items["predicted"].where(items["lane"] == Lane.TRAIN),
    )
    items = disguised(items, settings, derive_seed(settings.seed, "round", number))
    return acquired(store.task, items, None, sending.send_new(store, channel, items, settings.model_dump()))
