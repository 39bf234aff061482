"""Makes each call of `route` a try at a promise, which uses up a share of the risk. See `store/tries.py`.

A try is named after everything that decides its outcome, except people's answers. An unanswered item counts
as wrong, so every promise that is made while the answers come in follows from the one that all of them give.
A call that has the name of an earlier try is therefore that try again, and uses up nothing more.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import count

from alloop.errors import AlloopError, PassingError
from alloop.evaluation.routing.decision import Certifier, Decision, Population
from alloop.evaluation.routing.evidence import Basis
from alloop.evaluation.routing.guarantee import lower_targets
from alloop.frames import Scored
from alloop.hashing import digest
from alloop.loop.routing.basis import Routing
from alloop.loop.routing.recall import Recall
from alloop.loop.routing.targets import Accuracy, HumanShare, Target
from alloop.loop.store import Store
from alloop.notes.delivery import DeliveryNote
from alloop.progress import announce
from alloop.store.folder import Folder
from alloop.store.schema import State, Try
from alloop.store.tries import next_try
from alloop.wording import percent

FIRST_SHARE = 2 / 3  # of the risk that is left, for the first try on the test set and the first on an audit
_KINDS: dict[str, type[Target]] = {kind.option: kind for kind in (Accuracy, HumanShare, Recall)}


def audit_growth(state: State, of: str | None, confidence: float) -> float:
    """Return how much larger than for a first try an audit should be, given the share that it will get.

    The number of flawless answers that certify a target grows with the logarithm of the risk.
    """
    share = next_try(state, of, "", FIRST_SHARE).share
    return math.log(share * (1 - confidence)) / math.log(FIRST_SHARE * (1 - confidence))


class Tries:
    """Decides about the `candidates` of a routing that has evidence, within the risk that `state` leaves."""

    def __init__(self, routing: Routing, candidates: Scored, state: State) -> None:
        self._routing, self._candidates, self._state = routing, candidates, state
        self._audited = routing.evidence.basis == Basis.AUDIT
        sample, pool = routing.sample, routing.population
        # No key or text goes into a name, so `remove` has nothing to erase there. The scores are rounded,
        # since their last digits differ between machines.
        self._footing = digest(
            routing.evidence.basis,
            routing.evidence.removed,
            routing.task.metric.meaning_of_right,
            pool and (pool.untested_groups, len(routing.snapshot.items)),
            *sample["predicted"].tolist(),
            *(f"{score:.3g}" for score in sample["score"].tolist()),
        )
        # A forecast goes through dozens of targets, and looks at the earlier tries for each of them.
        self._name, self._decide = cache(self._name_of), cache(partial(_decide, routing, candidates))

    def is_new(self, target: Target) -> bool:
        """Say whether `make` would add a try to the state."""
        used = self._outcome(target)[1]
        return used is not None and used not in self._state.tries

    def make(self, target: Target) -> Decision:
        """Decide, and add the try to the state if it is new. The caller must commit the state."""
        decision, used = self._outcome(target)
        if used is None:
            return decision
        if used not in self._state.tries:
            self._state.tries.append(used)
        about = [each for each in self._state.tries if each.of == used.of]
        if earlier := about.index(used):
            DeliveryNote.LATER_TRY.tell(
                n=earlier,
                what=self._routing.what,
                risk=percent(1 - target.confidence),
                part=f"{100 * used.share * (1 - target.confidence):.2g}",
                can_audit=not any(each.audited for each in about),
            )
        return decision

    def with_forecasts(self, target: Target, failure: Decision) -> Decision:
        """Add to a failure which lower target the next call would meet, and how many labels would help."""
        verb = self._routing.evidence.verb
        sentence = f"No lower target, down to 50%, can be {verb} either."
        for value in lower_targets(target.value):
            if automatic := self._outcome(replace(target, value=value))[0].auto.mean():
                some = f"about {automatic:.0%}" if automatic >= 0.01 else "under 1%"
                sentence = f"A target of {percent(value)} can be {verb}, with {some} of the items automatic."
                failure = replace(failure, certifiable=value)
                break
        failure = replace(failure, sentences=[*failure.sentences, sentence])
        return target.with_labels_needed(self._routing, failure, self._next("").share)

    def paying_audit(self, target: Target, promise: Decision, drawable: int) -> tuple[int, int] | None:
        """Return the size of an audit that would beat the test lane's `promise`, and the labels saved.

        A small test lane certifies a target accuracy for the pool too, but leaves few items automatic.
        """
        routing, candidates = self._routing, self._candidates
        if not (isinstance(target, Accuracy) and routing.evidence.basis == Basis.DRAW and drawable):
            return None
        size = target.audit_size(routing, audit_growth(self._state, None, target.confidence), drawable)
        share = next_try(self._state, None, "", FIRST_SHARE).share
        pool = Population(len(routing.snapshot.items), drawable - size, None)
        audit = Certifier(routing.calibration.resized(size), target.confidence, pool, share=share)
        automatic = audit.for_target(candidates, target.value).auto.sum() * (1 - size / drawable)
        saved = int(automatic - promise.auto.sum())
        return (size, int(float(f"{saved:.2g}"))) if saved > size / 4 else None

    def _outcome(self, target: Target) -> tuple[Decision, Try | None]:
        """Return what a call with this target decides, and the try that it uses, if it runs any risk."""
        implied = max(self._implying(target), key=lambda each: int(each.auto.sum()), default=None)
        if implied and implied.auto.all():
            return implied, None
        used = self._next(self._name(target))
        if used not in self._state.tries:
            used = used.model_copy(update={"aim": {target.option: target.value}})
        own = self._decide(target, used.share)
        # A failure counts too, since the same call could have made a false promise with other items drawn.
        is_risky = own.promises or target.could_promise(self._routing, self._candidates, used.share)
        best = implied if implied and not (own.promises and own.auto.sum() > implied.auto.sum()) else own
        return best, used if is_risky else None

    def _implying(self, target: Target) -> Iterator[Decision]:
        """Yield the promises of other tries, with this model and evidence, that also meet the target."""
        if isinstance(target, HumanShare):  # It asks for a division of the items, and for no accuracy.
            return
        for earlier in self._state.tries:
            for option, value in earlier.aim.items() if earlier.of == self._routing.subject else ():
                other = _KINDS[option](value, target.confidence)
                if other != target and other.measure == target.measure and self._name(other) == earlier.name:
                    decision = self._decide(other, earlier.share)
                    if decision.promises and decision.least >= target.value:
                        yield replace(decision, met=True)

    def _name_of(self, target: Target) -> str:
        return digest(self._footing, target.option, target.confidence, target.aimed_at(self._candidates))

    def _next(self, name: str) -> Try:
        return next_try(self._state, self._routing.subject, name, FIRST_SHARE, audited=self._audited)


def _decide(routing: Routing, candidates: Scored, target: Target, share: float) -> Decision:
    return target.decide(routing, candidates, share)


@contextmanager
def recording(store: Store) -> Iterator[None]:
    """Commit the tries that the block adds to `store.state`, for a `store` that was opened without the lock.

    The block sees every try that other commands have made meanwhile, and none can be made while it runs.
    """
    with _locked(store.folder):
        present = Store(store.folder)
        store.state.tries = present.state.tries
        with present.change():
            yield


@contextmanager
def _locked(folder: Folder) -> Iterator[None]:
    """Hold the write lock. Wait for it however long it takes, since `watch` holds it while it trains."""
    with ExitStack() as lock:
        for attempt in count():
            try:
                lock.enter_context(folder.writing())
                break
            except PassingError as error:
                if not attempt:
                    announce(f"{error.cause} Waiting for it, in order to record this try at a promise.")
            except AlloopError as error:
                why = "`route` records each new try at a promise, so that trying again cannot weaken it."
                raise error.with_context(why) from None
        yield
