"""An app that has had two releases, as of Saturday 15 June 2030."""

import datetime
import zlib

from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from support.processes import TOKEN
from support.service import TODAY

_BOOLEAN = 'type = "boolean", epsilon = 3'
_SMALL = "parameters = { width = 1024 }"
FIRST = f"""
[metrics]
browser = {{ type = "category", values = ["Chrome", "Safari"], epsilon = 4 }}
machine = {{ type = "table", fields = {{ os = ["Linux"], plan = ["free", "paid"] }}, epsilon = 4 }}
size = {{ type = "number", min = 0, max = 10, epsilon = 3 }}
removed = {{ {_BOOLEAN} }}
"""
SECOND = f"""
[metrics]
browser = {{ type = "category", values = ["Chrome", "Safari", "Arc"], epsilon = 4 }}
size = {{ type = "number", min = 0, max = 100, epsilon = 3 }}
expired = {{ {_BOOLEAN}, expires = 2030-01-01 }}
faded = {{ {_BOOLEAN} }}
steady = {{ {_BOOLEAN}, description = "Was the sync stopped?" }}
monthly = {{ {_BOOLEAN}, period = "month" }}
bought = {{ {_BOOLEAN}, segments = ["variant", "control"] }}
lopsided = {{ {_BOOLEAN}, segments = ["a", "b"] }}
minutes = {{ type = "number", min = 0, max = 9, idle = 0, reports_per_day = 4, epsilon = 3 }}
command = {{ type = "category", values = ["add", "ls", "-"], idle = "-", epsilon = 3 }}
kept = {{ type = "cohort", period = "week", periods = 4, segments = ["a", "b"], epsilon = 5 }}
dark = {{ {_BOOLEAN}, segments = ["en", "fr"] }}
wait = {{ type = "number", min = 0, max = 100, unit = "s", epsilon = 3 }}
place = {{ type = "location", precision = 6, epsilon = 8, {_SMALL} }}

[metrics.screen]
type = "category"
values = ["home", "docs"]
one_in = 10
reports_per_day = 5
epsilon = 3

[metrics.delay]
type = "histogram"
edges = {{ min = 0, max = 300, bins = 30 }}
unit = "ms"
epsilon = 5

[metrics.town]
type = "hierarchy"
levels = ["country", "city"]
candidates = "towns.csv"
epsilon = 5
{_SMALL}

[metrics.machine]
type = "table"
epsilon = 4
fields.os = ["Linux", "A system with a remarkably long name"]
fields.plan = ["free", "paid", "student", "team", "enterprise", "trial"]

[metrics.visit]
reports_per_day = 5
type = "table"
epsilon = 4
fields = {{ country = ["FR", "US"], page = ["home", "docs"] }}
"""
TOWNS = 'country,city\nFR,Paris\nUS,"Portland, Maine"\n'
_PLACES = {(48.857, 2.352): 5, (48.89, 2.24): 2, (45.76, 4.84): 2, (31.23, 121.47): 3}


def send(service, name, people, ago=1, devices=3000, segment=None):
    """`people` gives each value's weight. A value that is no key comes in a list of pairs."""
    metric, day = service.metrics[name], TODAY - datetime.timedelta(ago)
    values, weights = zip(*(people.items() if isinstance(people, dict) else people), strict=True)
    seed = zlib.crc32(f"{name} {ago} {segment}".encode())
    reports = Simulation(metric, Population(values, weights), devices, seed).batches()
    answer = service.upload(metric, b"".join(reports), token=TOKEN, day=day, segment=segment)
    assert answer.status == 200, answer.body


def yes(share):
    return {True: share, False: 1 - share}


def fill(service):
    send(service, "browser", {"Chrome": 4, "Safari": 3, "Arc": 3}, ago=2, devices=9000)
    send(service, "machine", [({"os": "Linux", "plan": "free"}, 1)], ago=2)
    send(service, "size", {50: 1}, ago=2)
    (service.folder / "towns.csv").write_text(TOWNS)
    service.metrics = service.redeclare(SECOND)
    send(service, "browser", {"Chrome": 2, "Safari": 1, "Arc": 7})
    send(service, "machine", [({"os": "Linux", "plan": "team"}, 1)])
    send(service, "size", {50: 1})
    for ago in range(16):
        send(service, "faded", yes(0.5), ago, 3 if ago < 6 else 300)
        send(service, "steady", yes(0.5), ago, 300)
    for ago, share in ((105, 0.2), (74, 0.2), (43, 0.4), (12, 0.6)):  # early in March to June
        send(service, "monthly", yes(share), ago)
    for ago in (1, 2):
        for segment, share in (("control", 0.2), ("variant", 0.3)):
            send(service, "bought", yes(share), ago, segment=segment)
        for segment, share in (("en", 0.2), ("fr", 0.3)):
            send(service, "dark", yes(share), ago, segment=segment)
        send(service, "wait", {20 * ago: 1}, ago)
        send(service, "delay", {15: 1, 165 + 50 * ago: 2}, ago)
    send(service, "lopsided", yes(0.2), segment="a")
    send(service, "lopsided", yes(0.4), devices=1500, segment="b")
    for ago in (1, 2):
        send(service, "screen", {"home": 3, "docs": 1}, ago)
    send(service, "minutes", {0: 3, 8: 1})
    send(service, "command", {"add": 3, "ls": 1, "-": 6})
    for ago in (5, 12, 19, 26, 33):  # Mondays
        for segment, back in (("a", 0.4), ("b", 0.6)):
            ages = {"0": 1, "1": back, "2": 0.2, "3": 0.1, "(other)": 0.7 - back}
            send(service, "kept", ages, ago, 4000, segment)
    send(service, "town", {("FR", "Paris"): 2, ("US", "Austin"): 3, ("DE", "Bonn"): 5})
    send(service, "place", _PLACES, devices=12_000)
    visits = (("FR", "home", 15), ("FR", "docs", 5), ("US", "home", 80))
    send(service, "visit", [({"country": a, "page": b}, n) for a, b, n in visits], devices=9000)
