"""Sets a lane of the pool aside for the test set, by a seeded hash of each item's group."""

import numpy as np
import pandas as pd

from alloop.hashing import uniform

DEFAULT_TEST_SIZE = 500
DEFAULT_TEST_SHARE = 0.2  # of a pool too small for the default size


def default_quota(pool_size: int) -> int:
    return min(DEFAULT_TEST_SIZE, int(DEFAULT_TEST_SHARE * pool_size))


def draw_test_lane(items: pd.DataFrame, quota: int, seed: int) -> pd.Series:
    """Which of these items (with `group` and `labeled`) are in the test lane.

    Whole groups join in the hash's order until the quota is met. As many again are reserved for the test
    set to grow into, but never groups that came with labels: those are worth more in training.
    """
    groups = items.groupby("group")["labeled"].agg(["size", "any"])
    groups = groups.iloc[np.argsort(uniform(seed, "lane", groups.index))]
    # A group that dwarfs the quota would be the whole test set, and a great loss to training.
    groups = groups[groups["size"] <= max(quota, DEFAULT_TEST_SHARE * len(items) * 2)]
    before = groups["size"].cumsum() - groups["size"]
    room = min(2 * quota, DEFAULT_TEST_SHARE * len(items))
    reserved = (before + groups["size"] <= room) & ~groups["any"]
    return items["group"].isin(groups.index[(before < quota) | reserved])


def joins_test_lane(groups: pd.Series, share: float, seed: int) -> pd.Series:
    """The lane for a few items that join a pool which already has one."""
    return pd.Series(uniform(seed, "lane", groups) < share, index=groups.index)
