"""The rule by which `route` divides items, in a form that an exported model can apply to new items."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from alloop.errors import AlloopError, UsageError
from alloop.frames import Content, Predictions
from alloop.models.base import Model
from alloop.results import Rule
from alloop.store.names import Route
from alloop.tasks.metric import Scores

UNCERTAINTY, POSITIVE = "uncertainty", "positive"  # the scores that an exported model can compute


def positive_scores(model: Model, items: Content, predicted: "pd.Series[str]") -> Scores:
    """Return the probability of the positive class, plus 1 where that class is the `predicted` one."""
    assert model.positive is not None
    probabilities = model.class_probabilities(items, model.positive)
    assert probabilities is not None
    return np.asarray(probabilities + (predicted == model.positive))


def rule_of(of: str, score: str, threshold: float, model: str | None) -> Rule | None:
    """Return the rule for a threshold, or None if the threshold makes no item automatic."""
    if threshold == -math.inf:
        return None
    return Rule(of, score, None if threshold == math.inf else threshold, model)


def read_rule(routing: Mapping[str, Any], identity: str | None) -> Rule | None:
    """Read the rule from the output of `route --json`. Refuse it if this exported model cannot apply it."""
    try:
        rule: Rule | None = TypeAdapter(Rule | None).validate_python(routing["rule"])
    except (KeyError, TypeError, ValidationError):
        raise UsageError(
            "`routing` takes what `alloop route FILE --json` prints, as a dictionary, or the `attrs` of the "
            "data frame that `Project.route` returns."
        ) from None
    if rule is None:
        return None
    if rule.of != "file":
        raise UsageError(
            "That routing is of the project's pool, and promises nothing about other items. Route a file "
            "of items like these: `alloop route FILE --json`."
        )
    if rule.with_suggestions:
        raise UsageError(
            "That routing used the suggestions for the file's items, and an exported model has none, so its "
            "threshold does not hold here. Route a file of items that have no suggestions."
        )
    if identity is None or rule.model != identity:
        raise AlloopError(
            "That routing was made with another model than this one, so its threshold does not hold here. "
            "Run `alloop route` and `alloop export --model` again, with no `retrain` between them."
        )
    if rule.score not in (UNCERTAINTY, POSITIVE):
        raise UsageError(
            f"That routing ranks items by {rule.score!r}, but an exported model can rank them only by its "
            "own `uncertainty`, or by the probability of the positive class. Route again without `--score`, "
            "and without `score` in alloop.toml."
        )
    return rule


def routes(rule: Rule | None, model: Model, items: Content, predicted: Predictions) -> list[str]:
    """Return `auto` or `human` for each item, as `route` would. `items` has only the task's own columns."""
    if rule is None or items.empty:
        return [Route.HUMAN.value] * len(items)
    scores = predicted["uncertainty"].to_numpy()
    if rule.score == POSITIVE:
        scores = positive_scores(model, items, predicted["value"])
    blank = items.map(lambda cell: not cell.strip()).any(axis=1).to_numpy()
    auto = (scores <= (math.inf if rule.at_most is None else rule.at_most)) & ~blank
    return [Route.AUTO.value if each else Route.HUMAN.value for each in auto]
