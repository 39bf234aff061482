"""The distribution over sets of spans agrees with a plain enumeration of the sets."""

import math

import pytest
import torch

from alloop.tasks.questions.learner.span_sets import NEVER, SpanSets


def every_set(first, length, most):
    yield []
    for start in range(first, length if most else 0):
        for end in range(start, length):
            yield from ([(start, end), *rest] for rest in every_set(end + 1, length, most - 1))


def random_sets(seed, most, lengths=(6, 4, 1, 0)):
    generator = torch.Generator().manual_seed(seed)
    starts, ends = 2 * torch.randn(2, len(lengths), 6, generator=generator, dtype=torch.float64)
    past = torch.arange(6) >= torch.tensor(lengths)[:, None]
    more = torch.randn(len(lengths), generator=generator, dtype=torch.float64)
    sets = SpanSets(starts.masked_fill(past, NEVER), ends.masked_fill(past, NEVER), more, most)

    def score(cell, spans):
        return float(sum(starts[cell, a] + ends[cell, b] for a, b in spans) + more[cell] * len(spans[1:]))

    return sets, [
        {tuple(spans): score(cell, spans) for spans in every_set(0, length, most)}
        for cell, length in enumerate(lengths)
    ]


@pytest.mark.parametrize("most", [1, 2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_the_total_and_the_best_set(seed, most):
    sets, scores = random_sets(seed, most)
    totals = [math.log(sum(map(math.exp, each.values()))) for each in scores]
    assert sets.log_total().tolist() == pytest.approx(totals)
    assert sets.best() == [list(max(each, key=each.get)) for each in scores]


@pytest.mark.parametrize("seed", range(5))
def test_an_answer_counts_in_any_of_its_places_or_in_several(seed):
    sets, scores = random_sets(seed, 4)
    twice, once = [(0, 0), (4, 5)], [(2, 3)]
    right = [each for each in scores[0] if {*once} < {*each} <= {*once, *twice}]
    assert len(right) == 3
    expected = [math.log(sum(math.exp(scores[0][each]) for each in right)), scores[1][((2, 3),)], 0, 0]
    assert sets.log_weights([[twice, once], [once], [], []]).tolist() == pytest.approx(expected)


def test_gradients_are_finite_for_empty_texts_and_for_hopeless_answers():
    sets, _ = random_sets(0, 3)
    starts = (sets.starts_CL - 900).requires_grad_()
    sets = sets._replace(starts_CL=starts)
    (sets.log_total() - sets.log_weights([[[(0, 1)]], [], [], []])).sum().backward()
    assert starts.grad.isfinite().all() and starts.grad[0, 0] == pytest.approx(-1)
