"""The benchmarks that need a Label Studio run at a tiny size."""

import re

import pytest

from tests.support.benchmarks import assert_tables, tiny_benchmarks


@pytest.fixture(scope="module")
def run(tmp_path_factory, running_server):
    with tiny_benchmarks(tmp_path_factory.mktemp("benchmarks")) as run:
        yield lambda *words: run(*words, "--studio", running_server.home)


def test_speed_times_sending_pulling_and_a_round_in_watch(run):
    assert_tables(run("speed", "--parts", "studio", "pulls", "in_watch"), ["Speed"])


def test_kills_counts_the_labels_that_were_lost(run):
    printed = run("kills")
    assert_tables(printed, ["Kills of each command", "In all"])
    assert re.search(r"^labels lost or wrong +0$", printed, re.MULTILINE)
