"""Whether answers hold the truth about users and their events, and not only about the reports.

Made-up users go through an SDK's real rules for eight weeks, and their uploads reach a real
aggregator on the days when they were sent. docs/measurements/questions.md has the results.
"""

import argparse
import json
import random
import re
import statistics
import tempfile
import tomllib
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from deniable_aggregator import Aggregator
from deniable_shared.manifest import load_manifest
from deniable_shared.periods import date_of, last_day_taken, number_of
from deniable_shared.resolved import resolve
from support import javascript
from support.processes import TOKEN
from support.service import Service
from support.users import COMMANDS, DAYS, FIRST, PAGES, as_pages, as_processes, make_users

# Large, so that little noise hides a bias.
EPSILON = 4
_GUIDE = (Path(__file__).parents[1] / "docs/guides/questions.md").read_text("utf-8")
_ADVISED = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", _GUIDE, re.S)))["metrics"]


def _limits_of(name):
    """How the guide samples that metric, and what it lets it spend."""
    keys = ("period", "one_in", "reports_per_day", "epsilon", "epsilon_per_year")
    return "\n".join(f"{k} = {json.dumps(it)}" for k, it in _ADVISED[name].items() if k in keys)


_FIRST_RUN = f'period = "run"\nlifetime_epsilon = {EPSILON}'
_ROUTE = f'type = "category"\nvalues = {json.dumps(PAGES)}'
_COMMAND = f'type = "category"\nvalues = {json.dumps(COMMANDS)}'
_DELAY = 'type = "histogram"\nedges = [0, 200]\ncombine = "max"'
_EACH_RUN = 'period = "run"\nreports_per_day = 20'
METRICS = {
    "route": f"{_ROUTE}\none_in = 5\nreports_per_day = 40",
    "route_of_day": _ROUTE,
    "route_first": f'{_ROUTE}\nsample = "first"',
    "command": f"{_COMMAND}\n{_EACH_RUN}",
    "command_first": f'{_COMMAND}\nsample = "first"',
    "active": 'type = "boolean"\nperiod = "day"\none_in = 7',
    "feature": 'type = "event"\nperiod = "week"',
    "converted": f'type = "event"\n{_EACH_RUN}\nsegments = ["control", "variant"]',
    "trial": f'type = "event"\n{_FIRST_RUN}\nsegments = ["control", "variant"]',
    "unchanged": f'type = "event"\n{_FIRST_RUN}\nsegments = ["a", "b"]',
    "delay": f"{_DELAY}\n{_EACH_RUN}",
    "minutes": 'type = "number"\nmin = 0\nmax = 100\nperiod = "month"\ncombine = "sum"',
    "export": f'type = "number"\nmin = 0\nmax = 100\n{_EACH_RUN}',
    "export_padded": 'type = "number"\nmin = 0\nmax = 100\nidle = 0\nreports_per_day = 4',
    "retention": 'type = "cohort"\nperiod = "week"\nperiods = 8',
}
WITHIN_A_BUDGET = {
    "route_advised": f"{_ROUTE}\n{_limits_of('page')}",
    "command_advised": f"{_COMMAND}\n{_limits_of('startup')}",
    "delay_advised": f"{_DELAY}\n{_limits_of('startup')}",
    "converted_advised": f'type = "event"\n{_limits_of("failed")}',
}
# What waits for a return is asked of days that leave time for one.
THIRD_WEEK, FEBRUARY = range(FIRST + 14, FIRST + 21), range(FIRST, FIRST + 28)


class Figure(NamedTuple):
    true: float
    estimate: float
    low: float
    high: float

    @property
    def holds(self):
        return self.low <= self.true <= self.high


def events_of(visit):
    """What the app records in a visit."""
    routes = ("route", "route_of_day", "route_first")
    events = [(name, page) for page in visit.pages for name in routes]
    events += [("command", visit.command), ("command_first", visit.command)]
    events += [("active", True), ("minutes", visit.minutes)]
    events += [("feature", None)] * visit.used_feature
    events += [("converted", None), ("trial", None), ("unchanged", None)] * visit.converted
    if visit.export_size is not None:
        events += [("export", visit.export_size), ("export_padded", visit.export_size)]
    events += [("delay", visit.delay_ms)] * (visit.delay_ms is not None)
    again = [(f"{name}_advised", value) for name, value in events]
    return events + [it for it in again if it[0] in WITHIN_A_BUDGET]


def deliver(service, sent):
    """Each day's uploads of a metric go in bulk, on the day when the last of them was sent."""
    bodies, arrivals = defaultdict(list), defaultdict(int)
    for it in sent:
        series = it.metric, it.day, it.segment
        bodies[series].append(it.body)
        arrivals[series] = max(arrivals[series], it.arrived)
    aggregator = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
    for series in sorted(bodies, key=arrivals.get):
        name, day, segment = series
        service.day = date_of(arrivals[series])
        aggregator.upload(service.metrics[name], date_of(day), b"".join(bodies[series]), segment)
    service.day = date_of(DAYS.stop)

    def ask(name, days=DAYS, **query):
        dates = {"from": str(date_of(days[0])), "to": str(date_of(days[-1]))}
        return aggregator.request(f"/v1/apps/notes/metrics/{name}/estimate", dates | query)

    return ask


def _mean(values):
    return statistics.fmean(list(values))


def _row(answer, value):
    return next(row for row in answer["estimates"] if row["value"] == value)


def _share(true, answer, value):
    row = _row(answer, value)
    return Figure(true, row["share"], row["share_low"], row["share_high"])


def _total(true, part):
    return Figure(true, part["total"], part["total_low"], part["total_high"])


def _average(true, answer):
    return Figure(true, *(answer["mean"][key] for key in ("estimate", "low", "high")))


def _rate(share):
    """A figure that is counted, and so has no interval."""
    return Figure(share, share, share, share)


def _returned(user, period, last):
    return user.ran_in(last + 1, last_day_taken(period, last))


def _device_days(users):
    days = defaultdict(list)
    for number, user in enumerate(users):
        for visit in user.visits:
            days[number, visit.day].append(visit)
    return [(users[number], day, visits) for (number, day), visits in days.items()]


def of_events(users, ask):
    visits = [visit for user in users for visit in user.visits]
    pages, days = [page for visit in visits for page in visit.pages], _device_days(users)
    home, route = pages.count("/") / len(pages), ask("route")
    yield "share of page views on /", _share(home, route, "/")
    yield "page views", _total(len(pages), route)
    yield "page views on /", _total(pages.count("/"), _row(route, "/"))
    yield "unadvised: the same share, of first events", _share(home, ask("route_first"), "/")
    typical = _mean(_mean(page == "/" for it in day for page in it.pages) for *_, day in days)
    yield "limited: share of / in a device's day", _share(typical, ask("route_of_day"), "/")
    usual = _mean(visit.command == "build" for visit in visits)
    yield "share of runs with the usual command", _share(usual, ask("command"), "build")
    yield "unadvised: the same, of first events", _share(usual, ask("command_first"), "build")
    yield "device-days, from one day in 7", _total(len(days), ask("active"))
    delays, delay = [it.delay_ms for it in visits if it.delay_ms is not None], ask("delay")
    yield (
        "visits with a slow interaction",
        _share(_mean(it >= 200 for it in delays), delay, ">= 200"),
    )
    yield "rate: interactions that arrive", _rate(delay["reports"] / len(delays))
    sizes = [it.export_size for it in visits if it.export_size is not None]
    yield "mean size of an export", _average(_mean(sizes), ask("export"))


def within_a_budget(users, ask):
    """The same truths, with the guide's own sampling, epsilons and yearly limits."""
    visits = [visit for user in users for visit in user.visits]
    pages, route = [page for visit in visits for page in visit.pages], ask("route_advised")
    yield "as advised, share of page views on /", _share(pages.count("/") / len(pages), route, "/")
    yield "as advised, page views", _total(len(pages), route)
    usual = _mean(visit.command == "build" for visit in visits)
    yield "as advised, runs with the usual command", _share(usual, ask("command_advised"), "build")
    slow = _mean(it.delay_ms >= 200 for it in visits if it.delay_ms is not None)
    yield "as advised, visits with a slow interaction", _share(slow, ask("delay_advised"), ">= 200")
    converted = _mean(visit.converted for visit in visits)
    yield "as advised, visits that convert", _share(converted, ask("converted_advised"), True)


def of_devices(users, ask):
    def used(user):
        return any(it.used_feature for it in user.visits if it.day in THIRD_WEEK)

    def minutes(user):
        return min(sum(it.minutes for it in user.visits if it.day in FEBRUARY), 100)

    active = [user for user in users if user.ran_in(THIRD_WEEK[0], THIRD_WEEK[-1])]
    again = [user for user in active if _returned(user, "week", THIRD_WEEK[-1])]
    feature = ask("feature", THIRD_WEEK)
    yield (
        "feature in a week, of devices that ran again",
        _share(_mean(map(used, again)), feature, True),
    )
    yield "limited: the same, of all devices", _share(_mean(map(used, active)), feature, True)
    active = [user for user in users if user.ran_in(FEBRUARY[0], FEBRUARY[-1])]
    again = [user for user in active if _returned(user, "month", FEBRUARY[-1])]
    month = ask("minutes", FEBRUARY)
    yield (
        "minutes in a month, of devices that ran again",
        _average(_mean(map(minutes, again)), month),
    )
    yield "limited: the same minutes, of all devices", _average(_mean(map(minutes, active)), month)
    yield (
        "rate: sums that arrive, of devices that ran again",
        _rate(month["reports"] / len(again)),
    )
    totals = (
        sum(it.export_size or 0 for it in visits)
        for user, day, visits in _device_days(users)
        if day in FEBRUARY and _returned(user, None, day)
    )
    padded = ask("export_padded", FEBRUARY)
    yield "padded total of a day, of devices that ran again", _average(_mean(totals), padded)
    named = all("ran again" in it["population"] for it in (feature, month, padded))
    yield "rate: such answers say that devices ran again", _rate(named)


def of_cohorts(users, ask):
    weeks = [sorted({number_of("week", it.day) for it in user.visits}) for user in users]
    first, last = (number_of("week", day) for day in (DAYS[0], DAYS[-1]))
    answer = ask("retention")

    def figure(retained, members):
        row = next(it for it in retained if it["after"] == 1)
        true = _mean(it[0] + 1 in it for it in members)
        return Figure(true, row["share"], row["low"], row["high"])

    pooled = figure(answer["retention"], [it for it in weeks if it[0] < last])
    yield "second-week retention", pooled
    one = next(it for it in answer["cohorts"] if it["first"] == str(date_of(FIRST)))
    yield "the same, of one cohort", figure(one["retained"], [it for it in weeks if it[0] == first])


def of_experiments(users, ask):
    for name, what, visits in (("converted", "visits", None), ("trial", "first visits", 1)):
        control, variant = (
            [it.converted for user in users if user.arm == arm for it in user.visits[:visits]]
            for arm in ("control", "variant")
        )
        answer = ask(name, segments=["variant"], compare_segments=["control"])
        verdict = answer["comparison"]
        change = next(it for it in verdict["changes"] if it["value"] is True)
        difference = _mean(variant) - _mean(control)
        yield f"{what} that convert", _share(_mean(variant), answer, True)
        yield (
            f"difference in {what}",
            Figure(difference, change["change"], change["low"], change["high"]),
        )
        arrived = (answer["reports"] + verdict["reports"]) / len(control + variant)
        yield f"rate: {what} that arrive", _rate(arrived)
        yield f"rate: the effect on {what} is found", _rate(change["significant"])
        yield f"rate: sound arms of {what} are called unequal", _rate("imbalance" in verdict)
    verdict = ask("unchanged", segments=["a"], compare_segments=["b"], split="1:1")["comparison"]
    caught = "imbalance" in verdict and not verdict["changed"]
    yield "rate: half an arm is found missing", _rate(caught)


def one_run(count, seed, pure=None):
    """Each question's figure. With `pure`, the JavaScript rules run in place of Python's."""
    rng = random.Random(seed)
    users = make_users(count, rng)
    devices = [
        # Half of the devices in "b" lose their label.
        (
            [user.arm, *[user.half] * (user.half == "a" or number % 2)],
            [(visit.time, events_of(visit)) for visit in user.visits],
        )
        for number, user in enumerate(users)
    ]
    tables = "".join(f"[metrics.{n}]\nepsilon = {EPSILON}\n{it}\n" for n, it in METRICS.items())
    tables += "".join(f"[metrics.{n}]\n{it}\n" for n, it in WITHIN_A_BUDGET.items())
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), tables, day=date_of(FIRST), rate_limit=0) as service,
    ):
        manifest = load_manifest(service.manifest)
        if pure:
            sent = as_pages(pure, resolve(manifest), devices)
        else:
            sent = (it for each in devices for it in as_processes(manifest, *each, rng))
        ask = deliver(service, sent)
        parts = (of_events, within_a_budget, of_devices, of_cohorts, of_experiments)
        return {name: figure for part in parts for name, figure in part(users, ask)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--pages", action="store_true", help="run the JavaScript rules, as pages")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        pure = None
        if arguments.pages:
            package = javascript.build(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            pure = stack.enter_context(javascript.PureCode(package))
        runs = [one_run(arguments.users, seed, pure) for seed in range(arguments.runs)]
    for name in runs[0]:
        figures = [run[name] for run in runs]
        true, found = _mean(it.true for it in figures), _mean(it.estimate for it in figures)
        if name.startswith("rate"):
            print(f"{name}: {found:.2%}")
            continue
        error = statistics.stdev(it.estimate - it.true for it in figures) / len(figures) ** 0.5
        print(
            f"{name}: true {true:.5g}, answered {found:.5g}, bias {found - true:+.3g} "
            f"(standard error {error:.3g}), half-width "
            f"{_mean(it.high - it.low for it in figures) / 2:.3g}, "
            f"held in {sum(it.holds for it in figures)} of {len(figures)}"
        )


if __name__ == "__main__":
    main()
