"""Standard errors that need no prior, for filters in which propagation is too sure of itself.

The few plainly heavy candidates are fitted together by least squares. Every other candidate is
added to that fit alone, so all the rest are noise to it. Hashes are random, so that noise is as
large in its cells as in any others, and the residuals measure it.
"""

from typing import Any

import numpy as np
import scipy
from scipy.special import stdtrit

from deniable_aggregator.mechanisms.rappor.propagation import Beliefs
from deniable_aggregator.mechanisms.rappor.readings import Readings
from deniable_aggregator.model.frequencies import Floats
from deniable_aggregator.runtime.effort import checkpoint, stoppable
from deniable_aggregator.statistics.intervals import Z_95

# In standard errors of the fit. One chosen for its luck would hide noise from the residuals.
_PLAINLY_HEAVY = 4.5
# Most cells must be left to measure the noise with.
_CELLS_PER_HEAVY = 8
_MOST_HEAVY = 256
_RIDGE = 1e-9
_BLOCK = 8192


def screened_stderr(readings: Readings, beliefs: Beliefs) -> Floats:
    scores = beliefs.evidence / np.sqrt(beliefs.evidence_variance)
    most = min(readings.size // _CELLS_PER_HEAVY, _MOST_HEAVY)
    heavy = np.argsort(-scores)[: min(most, np.count_nonzero(scores > _PLAINLY_HEAVY))]
    design = readings.design()
    while True:
        checkpoint()
        rest = beliefs.means.copy()
        rest[heavy] = 0
        crowd = readings.sum_by_cell(rest[:, None]).var()
        fit = _Fit(readings, design[heavy], (beliefs.cell_variance + crowd) ** -0.5)
        plain = fit.counts > _PLAINLY_HEAVY * fit.stderr
        if plain.all():
            break
        # One at a time would cost a fit each; a quarter at a time ends near the same set.
        doubtful = np.argsort(fit.counts / fit.stderr)[: -(-np.count_nonzero(~plain) // 4)]
        heavy = np.delete(heavy, doubtful)
    blocks = (design[at : at + _BLOCK] for at in range(0, len(scores), _BLOCK))
    stderr: Floats = np.concatenate([fit.stderr_if_added(block) for block in stoppable(blocks)])
    stderr[heavy] = fit.stderr
    return np.minimum(stderr, readings.reports)


class _Fit:
    """Weighted least squares on a common level and some rows of the design."""

    def __init__(self, readings: Readings, rows: Any, weights: Floats) -> None:
        self._weights = scipy.sparse.diags_array(weights)
        self._basis = scipy.sparse.vstack([weights[None, :], rows @ self._weights], format="csr")
        gram = (self._basis @ self._basis.T).toarray()
        self._inverse = scipy.linalg.inv(gram + _RIDGE * np.diag(np.diag(gram)))
        solution = self._inverse @ (self._basis @ (readings.values * weights))
        left = readings.values * weights - self._basis.T @ solution
        degrees = max(readings.size - len(gram), 1)
        known = np.mean(readings.device_noise(readings.values) * weights**2)
        misfit = max(left @ left / degrees, known)
        # Student's t allows for having few residuals.
        self._unit = np.sqrt(misfit) * stdtrit(degrees, 0.975) / Z_95
        self.counts = solution[1:]
        self.stderr = self._unit * np.sqrt(np.diag(self._inverse)[1:])

    def stderr_if_added(self, rows: Any) -> Floats:
        """For each of these rows, if it alone joined the fit."""
        scaled = rows @ self._weights
        overlap = (scaled @ self._basis.T).toarray()
        alone = (scaled * scaled).sum(axis=1)
        precision = alone - ((overlap @ self._inverse) * overlap).sum(axis=1)
        return self._unit / np.sqrt(np.maximum(precision, _RIDGE * alone))  # type: ignore[no-any-return]
