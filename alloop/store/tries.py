"""Divides the risk of a promise among all the tries at it, so that trying again cannot weaken it.

A promise with 95% confidence runs a risk of 5%. Each try at a promise about the same items uses up a share of
that risk. The shares add up to less than 1, so the chance that any try promises too much stays under 5%.
"""

from alloop.store.schema import State, Try


def next_try(state: State, of: str | None, name: str, first_share: float) -> Try:
    """Return the try with this `name`, which is new unless `state.tries` has it. Nothing is recorded.

    The first try gets `first_share`. The n-th gets an n-th of what is left, which shrinks slowly enough for
    many tries.
    """
    earlier = [each for each in state.tries if each.of == of]
    if same := next((each for each in earlier if each.name == name), None):
        return same
    left = 1 - sum(each.share for each in earlier)
    return Try(of=of, name=name, share=left / (len(earlier) + 1) if earlier else first_share)
