"""An infinitely wide network as a Gaussian process (Lee et al., 2018). M counts labelled items."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

# These are the defaults in Lee et al.'s code, which Zhang et al. (2019) used.
DEPTH, WEIGHT_VARIANCE, BIAS_VARIANCE = 2, 1.3, 0.2
NOISE = 1e-4  # the label noise, which also keeps copies of one text from making the kernel singular
SLOPE = math.sqrt(math.pi) / 2  # erf(SLOPE x) is close to their tanh(x), and its kernel has a closed form


def kernel(cosines: Tensor) -> Tensor:
    """Return the covariance of the network's outputs for two inputs, each scaled to a mean square of 1."""
    covariance = BIAS_VARIANCE + WEIGHT_VARIANCE * cosines
    variance = BIAS_VARIANCE + WEIGHT_VARIANCE
    for _ in range(DEPTH):
        scale = 2 * SLOPE**2 / (1 + 2 * SLOPE**2 * variance)
        covariance = BIAS_VARIANCE + WEIGHT_VARIANCE * 2 / math.pi * (scale * covariance).asin()
        variance = BIAS_VARIANCE + WEIGHT_VARIANCE * 2 / math.pi * math.asin(scale * variance)
    return covariance


class GaussianProcess:
    def __init__(self, labeled_MD: Tensor) -> None:
        self._centre_D = labeled_MD.double().mean(0)
        self._directions_MD = self._directions(labeled_MD)
        self._prior = float(kernel(torch.ones((), dtype=torch.float64)))
        covariance_MM = kernel(self._directions_MD @ self._directions_MD.T)
        self._root_MM = torch.linalg.cholesky(covariance_MM.fill_diagonal_(self._prior + NOISE))

    def _directions(self, features_ND: Tensor) -> Tensor:
        return normalize(features_ND.double() - self._centre_D)

    def variance(self, features_ND: Tensor) -> Tensor:
        """Return each item's predictive variance, which is the same for any class and any labels."""
        covariance_MN = kernel(self._directions_MD @ self._directions(features_ND).T)
        explained_MN: Tensor = torch.linalg.solve_triangular(self._root_MM, covariance_MN, upper=False)
        return (self._prior - explained_MN.square().sum(0)).clamp(min=0)
