"""`lift`, `given`, the size of two arms, and the guides that use them."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from deniable_aggregator import Aggregator
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.breakdown import Breakdown, QueryError
from deniable_aggregator.model.counters import Totals
from deniable_aggregator.model.population import Population
from deniable_aggregator.statistics import changes
from deniable_aggregator.statistics.significance import discoveries
from deniable_aggregator.types import type_of
from support.commands import invoke
from support.manifests import make_metric, write_manifest
from support.processes import TOKEN
from support.service import TODAY, Service
from support.trials import fold

FALSE_ALARM = 0.001
CELLS = [{"plan": plan, "synced": it} for plan in ("free", "paid") for it in ("no", "yes")]
TABLE = make_metric("table", fields={"plan": ["free", "paid"], "synced": ["no", "yes"]}, epsilon=2)


def blocks(guide, language):
    text = (Path(__file__).parents[2] / f"docs/guides/{guide}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def printed(guide, service):
    """What each of a guide's commands prints."""
    env = {"DENIABLE_URL": f"http://127.0.0.1:{service.port}"}
    for line in "".join(blocks(guide, "sh")).splitlines():
        done = invoke(*shlex.split(line)[1:], env=env, cwd=service.folder)
        assert done.returncode == 0, done.stderr
        yield " ".join(done.stdout.split())


def assert_shown(guide, output):
    """Each line of output that the guide shows was printed."""
    for line in "".join(blocks(guide, "text")).splitlines():
        assert " ".join(line.split()) in output


def send(service, metric, values, weights, segment=None):
    reports = b"".join(Simulation(metric, Population(values, weights), 200_000, 1).batches())
    Aggregator(f"http://127.0.0.1:{service.port}", TOKEN).upload(metric, TODAY, reports, segment)


def figure(pattern, text):
    return float(re.search(pattern, text)[1])


def test_the_guide_to_releases(tmp_path):
    old, new = blocks("releases", "toml")
    with Service(tmp_path, old) as service:
        write_manifest(tmp_path, old, "released.toml")
        send(service, service.metrics["os"], ["OS X", "Linux", "ChromeOS"], [5, 3, 2], "1.0")
        send(
            service, service.redeclare(new)["os"], ["macOS", "Linux", "ChromeOS"], [5, 3, 2], "1.1"
        )
        checked, trend, compared = printed("releases", service)
    assert "Renamed 'OS X' to 'macOS'. Added 'ChromeOS'" in checked
    assert "400,000 reports" in trend
    assert figure(r"macOS devices .*? 400,000 ([\d.]+)%", trend) == pytest.approx(50, abs=1)
    assert compared.count("within noise") == 4
    assert "more than noise" not in compared
    assert_shown("releases", checked)


@pytest.mark.slow
def test_the_guides_funnel_and_experiment(tmp_path):
    with Service(tmp_path, "".join(blocks("questions", "toml"))) as service:
        signed_up, setup = service.metrics["signed_up"], service.metrics["setup"]
        send(service, signed_up, [True, False], [20, 80], "control")
        send(service, signed_up, [True, False], [22, 78], "button")
        send(service, setup, ["opened", "signed in", "synced"], [5, 3, 2])
        rate, planned, compared = printed("questions", service)
    assert "devices in each of two arms" in planned
    assert figure(r"true \+[\d.]+ points .*? \+([\d.]+)% \(", compared) == pytest.approx(10, abs=3)
    assert figure(r"synced .*? ([\d.]+)%", rate) == pytest.approx(40, abs=1)
    assert_shown("questions", compared)


def compare(metric, shares, devices, rng):
    """The first row of a comparison of two samples."""
    values = range(len(shares[0]))
    totals = (Totals(fold(metric, values, rng.multinomial(devices, it), rng)) for it in shares)
    this, other = (type_of(metric).measure(it, Breakdown()) for it in totals)
    found = this.minus(other, (1, 1))
    return changes.listed(found, discoveries(found.p_values), ranked=False, limit=None)[0]


@pytest.mark.slow
def test_two_arms_of_the_planned_size_find_the_difference_and_cover_its_lift():
    asked = "--type boolean --epsilon 2 --share 20% --difference 5% --format json"
    devices = json.loads(invoke("plan", *asked.split()).stdout)["devices"]
    metric, rng, runs = make_metric("boolean", epsilon=2), np.random.default_rng(1), 400
    rows = [compare(metric, ([0.25, 0.75], [0.2, 0.8]), devices, rng) for _ in range(runs)]
    found = sum(row.significant for row in rows)
    covered = sum(row.lift_low <= 0.25 <= row.lift_high for row in rows)
    for count, rate in ((found, 0.8), (covered, 0.95)):
        assert stats.binomtest(count, runs, rate).pvalue > FALSE_ALARM
    assert all((row.lift_low > 0) == (row.low > 0) for row in rows)


def test_a_lift_from_what_may_be_nothing_has_no_interval():
    metric, rng = make_metric("boolean", epsilon=1), np.random.default_rng(1)
    rows = [compare(metric, ([0.5, 0.5], [0, 1]), 1000, rng) for _ in range(8)]
    assert all(row.significant for row in rows)
    bounded = sum(row.lift_low is not None for row in rows)
    assert bounded <= stats.binom(len(rows), 0.025).isf(FALSE_ALARM)
    assert {row.lift is None for row in rows} == {True, False}


def test_a_tally_gives_conditional_shares_whose_intervals_cover():
    runs, covered = 200, 0
    for seed in range(runs):
        people = Simulation(TABLE, Population(CELLS, [70, 10, 5, 15]), 3000, seed)
        rows = people.tally().estimate(by="synced", given={"plan": "paid"}).records()
        assert sum(row["share"] for row in rows) == pytest.approx(1)
        [yes] = (row for row in rows if row["synced"] == "yes")
        covered += (
            yes["share_low"] <= people.holders[3] / people.holders[2:].sum() <= yes["share_high"]
        )
    assert stats.binomtest(int(covered), runs, 0.95).pvalue > FALSE_ALARM


def test_shares_of_cells_that_nobody_is_in_could_be_anything():
    tally = Simulation(TABLE, Population(CELLS[:2], [1, 1]), 3000, 1).tally()
    estimate = tally.estimate(given={"plan": "paid"})
    assert {(row["share_low"], row["share_high"]) for row in estimate.records()} == {(0, 1)}
    assert any("could be anything" in note for note in estimate.notes())
    with pytest.raises(QueryError, match="plan has no value 'payd'; did you mean"):
        tally.estimate(given={"plan": "payd"})
