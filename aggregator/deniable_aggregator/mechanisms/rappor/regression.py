"""Unbiased counts by weighted least squares, with a free level for unlisted strings."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # its parts load at their first use, so no other mechanism waits for them
from numpy.typing import NDArray

from deniable_aggregator.mechanisms.rappor.readings import Readings
from deniable_aggregator.model.frequencies import Floats
from deniable_aggregator.runtime.effort import Cost, checkpoint

# A candidate counts as inseparable if the others multiply its variance by more than this.
MAX_INFLATION = 20
# Inverting a matrix of this size takes about a second.
_MAX_DENSE = 2000
# Makes a singular matrix invertible, leaving the candidates concerned with a huge variance.
_RIDGE = 1e-9
# The residuals rescale the variances, but a handful of them count for little.
_PRIOR_DEGREES = 10


class Regression(NamedTuple):
    counts: Floats
    variances: Floats
    separable: NDArray[np.bool_]


def regress(readings: Readings, cell_variance: Floats, noise: Floats) -> Regression:
    """`noise` is the part of `cell_variance` that is known without looking at residuals."""
    candidates = len(readings.cells)
    zeros = np.zeros(candidates)
    hopeless = Regression(zeros, zeros, np.zeros(candidates, np.bool_))
    if candidates >= readings.size:
        return hopeless
    design = readings.design()
    weights = 1 / cell_variance
    precision = design @ weights
    # Scaled so that each candidate alone has variance 1. `level` is its overlap with the level.
    diagonal = scipy.sparse.diags_array
    scaled = diagonal(precision**-0.5) @ design @ diagonal(weights**0.5)
    level = np.sqrt(precision / weights.sum())
    centred = readings.values - np.average(readings.values, weights=weights)
    target = scaled @ (centred * weights**0.5)
    if candidates <= _MAX_DENSE:
        solution, inflation, rank = _invert(scaled, level, target)
    elif found := _iterate(scaled, level, target, readings.size - readings.cohorts):
        solution, inflation, rank = found
    else:
        return hopeless
    counts = solution * precision**-0.5
    left = centred - design.T @ counts
    left -= np.average(left, weights=weights)
    degrees = readings.size - 1 - rank
    misfit = (left**2 @ weights + _PRIOR_DEGREES) / (degrees + _PRIOR_DEGREES)
    rescale = max(misfit, np.mean(noise * weights))
    return Regression(counts, rescale * inflation / precision, inflation <= MAX_INFLATION)


def inversion_cost(candidates: int) -> Cost:
    return Cost(2.5e-7, 32) * candidates**2 if candidates <= _MAX_DENSE else Cost()


def _invert(scaled: Any, level: Floats, target: Floats) -> tuple[Floats, Floats, float]:
    gram = (scaled @ scaled.T).toarray() - np.outer(level, level)
    gram[np.diag_indices_from(gram)] += _RIDGE
    checkpoint()
    root, _ = scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(gram, lower=True), lower=True)
    inflation = (root**2).sum(axis=0)
    return root.T @ (root @ target), inflation, len(level) - _RIDGE * inflation.sum()


def _iterate(
    scaled: Any, level: Floats, target: Floats, free_cells: int
) -> tuple[Floats, Floats, float] | None:
    """Conjugate gradients give the same counts. Variances are those of a random design."""
    candidates = len(level)
    if candidates > free_cells * (1 - 1 / MAX_INFLATION):
        return None
    gram = scipy.sparse.linalg.LinearOperator(
        (candidates, candidates),
        lambda x: scaled @ (scaled.T @ x) - level * (level @ x),
        dtype=float,
    )
    solution, failed = scipy.sparse.linalg.cg(
        gram, target, rtol=1e-9, maxiter=2000, callback=lambda _: checkpoint()
    )
    inflation = 1 / (1 - level**2) / (1 - candidates / free_cells)
    return None if failed else (solution, inflation, candidates)
