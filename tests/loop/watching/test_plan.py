"""`watch`'s plan, on the simulated clock that benchmarks/watch_queue.py uses too."""

from dataclasses import replace
from itertools import accumulate
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alloop.loop import forecast
from alloop.loop.store import Store
from alloop.loop.watching.plan import Plan, Step
from alloop.loop.watching.team import Team, team_of
from alloop.store.folder import Folder
from benchmarks.lib.watch_clock import Campaign, Times

QUICK = Times(pull=0.7, train=1.5, curve=6, pick=1.5, draw=0.7, cold_start=90, loading=3)
# A turn outlasts a batch of 20, the first pick takes minutes, and the curve's time leaps.
SLOW = Times(pull=2, train=15, curve=50, pick=10, draw=3, cold_start=3, loading=20, encoding=150, gain=700)


@settings(max_examples=20)
@given(
    times=st.sampled_from([QUICK, SLOW]),
    people=st.integers(1, 5),
    seed=st.integers(0, 10**6),
    k=st.sampled_from([1, 20, 250]),
    overlap=st.sampled_from([0, 0.3]),
    skips=st.sampled_from([0, 0.1]),
)
def test_a_fast_team_with_breaks_never_finds_the_queue_empty(times, people, seed, k, overlap, skips):
    campaign = Campaign(times, people, seed, erratic=2, k=k, overlap=overlap, skips=skips)
    campaign.run(14).run(7)  # with a restart
    assert campaign.empty == 0 and min(campaign.sizes) >= k
    assert campaign.trainings >= 10


def test_the_simulated_team_does_run_dry_on_whole_batches():
    campaign = Campaign(QUICK, 5, 0, ready=1).run(20)
    assert campaign.empty > 20 and set(campaign.sizes) == {20}
    assert campaign.curves == campaign.trainings == 19 and not campaign.drawn


@pytest.mark.parametrize(("people", "k"), [(1, 20), (3, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_a_slow_team_gets_batches_of_k_each_from_a_new_model(people, k, seed):
    campaign = Campaign(replace(QUICK, pull=6), people, seed, seconds=30, erratic=2, k=k).run(20)
    assert set(campaign.sizes) == {k} and campaign.empty == campaign.drawn == 0
    assert campaign.curves == campaign.trainings == 19


def test_the_queue_gets_shallow_once_the_steps_are_timed_and_the_curve_is_not_forgotten():
    campaign = Campaign(QUICK, 5, 0).run(60)
    # Five people answer 17 items between a look and the next batch, and may hold 10.
    assert median(campaign.depths[-500:]) < 60 and median(campaign.sizes) == 20
    assert campaign.curves >= 10 and campaign.drawn == campaign.sizes[1]


def test_the_curve_comes_before_the_batch_only_where_that_needs_no_deeper_queue():
    plan = Plan(20, 0.8, 15)
    for step in (Step.PULL, Step.TRAIN, Step.CURVE, Step.PICK):
        plan.took(step, 5)
    plan.may_stop, plan.team = True, Team(1, 0.1, known=True)
    assert plan.curve_first and plan.lead == 23 and plan.wait(20) == 15
    plan.team = Team(1, 0.5, known=True)
    assert not plan.curve_first and plan.lead == 18
    assert plan.due_at == 20 and plan.wait(22) == 7 and plan.wait(20) == 0


def test_pace_is_that_of_everyone_working_at_once():
    with_lunch = list(accumulate([2] * 6 + [3600] + [2] * 6))
    faster_now = list(accumulate([20] * 50 + [4] * 6))
    slower_now = list(accumulate([4] * 50 + [20] * 10))
    assert team_of({"ana": with_lunch}, logins=2) == Team(1, 0.5, known=True)
    assert team_of({"ana": with_lunch, "bo": faster_now, "cy": slower_now}, logins=1) == Team(3, 1.0, True)
    # Those who have yet to show a pace get their colleagues', and a large server's users are not all awaited.
    assert team_of({"ana": faster_now, "bo": [0, 1]}, logins=500) == Team(5, 1.25, known=True)
    assert team_of({"ana": [0, 60]}, logins=4) == Team(3, 1.5, known=False)
    assert team_of({"script": [0, 0, 0, 0.01]}, logins=1).pace == 2


def test_a_pass_is_forecast_with_and_without_its_encoding_but_not_the_loading(make_project, monkeypatch):
    snapshot, spent, cached = Store(Folder(make_project().folder)).snapshot, [0], set()

    def work(items):
        spent[0] += (0 if cached else 1000) + len(items) + 9 * len(set(items["text"]) - cached)
        cached.update(items["text"])

    monkeypatch.setattr(forecast, "perf_counter", lambda: spent[0])
    size = len(snapshot.items)
    assert forecast.pass_seconds(snapshot, snapshot.items, work) == (10 * size, size)
