"""The iterative solver for ridge regression."""

import torch

from alloop.models.device import seeded
from alloop.models.linear.conjugate_gradients import conjugate_gradients, nystrom_preconditioner


def test_the_preconditioner_gives_the_same_solution_in_fewer_steps():
    rows = torch.randn(600, 200, generator=seeded(0)) / torch.arange(1, 201)
    kernel, wanted = rows @ rows.T, torch.randn(600, 3, generator=seeded(1))
    exact, steps = torch.linalg.solve(kernel + 0.5 * torch.eye(600), wanted), []

    def apply(dual):
        steps[-1] += 1
        return kernel @ dual + 0.5 * dual

    for precondition in (torch.clone, nystrom_preconditioner(kernel[:, :100], 0.5)):
        steps.append(0)
        found = conjugate_gradients(apply, precondition, wanted, torch.zeros(600, 3))
        assert (found - exact).norm() < 0.02 * exact.norm()
    assert steps[1] < steps[0] / 2
