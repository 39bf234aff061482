"""Divides the risk of a promise among all the tries at it, so that trying again cannot weaken it.

A promise with 95% confidence runs a risk of 5%. Each try at a promise about the same items uses up a share of
that risk. The shares add up to less than 1, so the chance that any try promises too much stays under 5%.
"""

from alloop.store.schema import State, Try

# An audit costs labels, so tries on the test set, which cost none, must leave this share for the first audit.
KEPT_FOR_AUDIT = 0.25


def next_try(state: State, of: str | None, name: str, first_share: float, *, audited: bool = True) -> Try:
    """Return the try with this `name`, which is new unless `state.tries` has it. Nothing is recorded.

    Tries that rest on an audit, and those that rest on the test set, are counted separately. The first of
    either kind gets `first_share` of what is left. The n-th gets an n-th of what is left, which shrinks
    slowly enough for many tries.
    """
    earlier = [each for each in state.tries if each.of == of]
    if same := next((each for each in earlier if each.name == name), None):
        return same
    left = 1 - sum(each.share for each in earlier)
    if not (audited or any(each.audited for each in earlier)):
        left -= KEPT_FOR_AUDIT
    alike = sum(each.audited == audited for each in earlier)
    return Try(of=of, name=name, share=left / (alike + 1) if alike else left * first_share, audited=audited)
