"""Sets the test lane aside from the pool, by a seeded hash of each item's group."""

import numpy as np
import pandas as pd

from alloop.hashing import uniform

DEFAULT_TEST_SIZE = 500
DEFAULT_TEST_SHARE = 0.2  # used instead if the pool is too small for the default size


def default_quota(pool_size: int) -> int:
    """Return the number of test items to label, if the settings give none."""
    return min(DEFAULT_TEST_SIZE, int(DEFAULT_TEST_SHARE * pool_size))


def draw_test_lane(items: pd.DataFrame, quota: int, seed: int) -> pd.Series:
    """Mark the items that join the test lane. `items` has the columns `group` and `labeled`.

    Whole groups join in the order of their hashes until the quota is met. As many items again are reserved,
    in case the test set grows. Groups that came with labels are never reserved, since they are worth more in
    training.
    """
    groups = items.groupby("group")["labeled"].agg(["size", "any"])
    groups = groups.iloc[np.argsort(uniform(seed, "lane", groups.index))]
    # A group that is far larger than the quota would be the whole test set, and a great loss to training.
    groups = groups[groups["size"] <= max(quota, DEFAULT_TEST_SHARE * len(items) * 2)]
    before = groups["size"].cumsum() - groups["size"]
    room = min(2 * quota, DEFAULT_TEST_SHARE * len(items))
    reserved = (before + groups["size"] <= room) & ~groups["any"]
    return items["group"].isin(groups.index[(before < quota) | reserved])


def joins_test_lane(groups: pd.Series, share: float, seed: int) -> pd.Series:
    """Mark the items of a small addition that join the test lane, which holds this `share` of the pool."""
    return pd.Series(uniform(seed, "lane", groups) < share, index=groups.index)
