"""One small run of benchmarks/questions.py, in which each visit is a page."""

import pytest
from scipy import stats

from benchmarks.questions import one_run

# How often the bound fails independent 95% intervals. The JavaScript SDK's noise has no seed.
FALSE_ALARM = 1e-7


@pytest.mark.slow
@pytest.mark.long
def test_the_advised_designs_hold_the_truth_about_visitors(pure):
    figures = one_run(150, seed=0, pure=pure)
    advised = {name: it for name, it in figures.items() if ":" not in name}
    missed = [name for name, it in advised.items() if not it.holds]
    assert len(missed) <= stats.binom(len(advised), 0.05).isf(FALSE_ALARM), missed
    assert min(it.estimate for name, it in figures.items() if "that arrive" in name) > 0.99
