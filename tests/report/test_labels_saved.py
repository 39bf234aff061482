"""What the report's card and the verdict say of the labels saved, and why there may be no figure."""

from dataclasses import replace

import pandas as pd
import pytest

from alloop.evaluation.gain.verdict import saving_in_words, verdict
from alloop.report.content import Details
from alloop.report.saving import saving
from alloop.report.screening import screening_saving
from alloop.results import GainEstimate, Screening
from alloop.store.schema import Gain

TIMED = Details(None, None, seconds=6)


@pytest.fixture
def untrained(make_project):
    return make_project(pd.DataFrame({"text": ["one", "two"]})).status()


def estimate(gain, low, high, saved_low=None, saved_high=None):
    return GainEstimate(1125, gain, low, high, None, 375, saved_low, saved_high)


def verdict_of(found):
    point = {"segment": 1, "arm": "active", "metric": "accuracy", "model_picks": 600, "cold_start_picks": 0}
    return verdict(pd.DataFrame([point]), Gain(basis="", estimate=found))


def test_the_card_leads_with_the_cautious_end_of_the_saving(untrained):
    cases = {
        estimate(0.07, 0.04, 0.1, 1279, 2410): (
            "At least 1,200 labels (2.0 h of annotators' time)",
            "most 2,500",
        ),
        estimate(0.07, 0.04, 0.1, 1279): (
            "At least 1,200 labels (2.0 h of annotators' time)",
            "1,200 labels.",
        ),
        estimate(0.04, 0.01, 0.07, -231, 2410): ("Not shown yet", "cost up to 240 labels more"),
        estimate(-0.03, -0.05, -0.01, -905, -480): ("Nothing", "cost 480 to 910 labels more"),
    }
    for found, (headline, words) in cases.items():
        shown, details = saving(replace(untrained, estimate=found), TIMED)
        assert shown == headline
        assert words in details[1]
        assert "375 test labels" in details[1]
        assert details[1] in verdict_of(found)


def test_no_point_guess_is_printed_where_the_interval_includes_no_gain(untrained):
    found = estimate(-0.041, -0.092, 0.011, -1100, -300)
    for text in (" ".join(saving(replace(untrained, estimate=found), TIMED)[1]), verdict_of(found)):
        assert "4.1" not in text
        assert "9.2" in text and "1.1" in text


def test_an_estimate_that_was_stored_without_a_range_gives_no_count_of_labels(untrained):
    stored = GainEstimate(1125, 0.07, 0.03, 0.11, 3500)
    headline, details = saving(replace(untrained, estimate=stored), TIMED)
    assert headline == "Not estimated"
    assert "retrain" in saving_in_words(stored)
    assert "3,500" not in " ".join([*details, verdict_of(stored)])


def test_the_card_gives_the_true_reason_for_having_no_figure(untrained):
    trained = replace(untrained, model_labels=200, test_labels=60)
    reasons = {
        "No model has been trained yet.": untrained,
        "No test item has a label yet": replace(trained, test_labels=0),
        "`alloop retrain` does that.": trained,
        "Nearly all of the pool": replace(trained, no_estimate="nearly all of the pool is labelled."),
    }
    for words, status in reasons.items():
        headline, [reason] = saving(status, TIMED)
        assert headline == "Not estimated"
        assert words in reason


def test_a_screening_says_what_it_saved_or_why_it_saved_nothing():
    def card(found, read, unread, recall):
        screening = Screening("relevant", found, read, unread, recall, 0.95, [], "")
        headline, [words] = screening_saving(screening, Details(None, None))
        return f"{headline}: {words}"

    assert card(90, 645, 1355, 0.95).startswith("At least 1,200 labels: Reading 32% of the items found at")
    assert card(90, 2000, 0, 1.0).startswith("Nothing: Every item was read")
    assert card(20, 400, 1600, 0.1).startswith("Not shown yet: Reading 20% of the items found at least 10%")
    assert "has been found yet" in card(0, 100, 1900, None)
    assert "--strategy relevance" in card(5, 100, 1900, None)
