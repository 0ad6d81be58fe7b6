"""The first 90-day daily trend after a restart, beside another checkout of the project.

    git worktree add ../released 0682db7
    python -m benchmarks.trend ../released

Each server is started afresh for each visit, and no trend was asked for before the first.
Reports for today arrive before the second. Times are the server's processor time.
"""

import argparse
import datetime
import itertools
import math
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.timing import print_header, print_row
from benchmarks.uploads import cpu_seconds
from deniable import load_manifest
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from deniable_aggregator.types import towns
from support.manifests import write_manifest
from support.processes import Server

DAYS, DEVICES = 90, 10_000
METRICS = """
[metrics.word]
type = "string"
epsilon = 4
candidates = "word.txt"

[metrics.long_list]
type = "string"
epsilon = 4
candidates = "long_list.txt"

[metrics.city]
type = "hierarchy"
levels = ["country", "region", "city"]
epsilon = 4
candidates = "city.csv"

[metrics.place]
type = "location"
precision = 4
epsilon = 4
"""
WORDS = [f"w{rank}" for rank in range(50_000)]
CITIES = [(f"c{rank % 20}", f"r{rank % 200}", f"t{rank}") for rank in range(1000)]
CASES = {
    "string": ("word", {}),
    "long list": ("long_list", {}),
    "given candidates": ("word", {"candidates": WORDS[:999]}),
    "hierarchy": ("city", {"level": 3}),
    "location, level 2": ("place", {"level": 2}),
    "location, level 4": ("place", {}),
}


def people(name):
    """Their shares follow Zipf's law."""
    lines = Path(towns.__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    places = [tuple(map(float, it.split("\t")[2:])) for it in lines if not it.startswith("#")]
    values = {"word": WORDS[:1000], "long_list": WORDS, "city": CITIES, "place": places[:1000]}
    return Population(values[name], [1 / (rank + 1) for rank in range(len(values[name]))])


class Sides:
    """A store for each checkout, with the same reports."""

    def __init__(self, other, folder):
        self.roots, self.folder = {"other": other, "this": Path(__file__).parents[1]}, folder
        (folder / "word.txt").write_text("\n".join(WORDS[:1000]))
        (folder / "long_list.txt").write_text("\n".join(WORDS))
        (folder / "city.csv").write_text("\n".join(["country,region,city", *map(",".join, CITIES)]))
        self.manifest = write_manifest(folder, METRICS)
        self.metrics = load_manifest(self.manifest).metrics

    def serve(self, which):
        root = self.roots[which].resolve()
        path = os.pathsep.join(str(root / side) for side in ("shared", "client", "aggregator"))
        flags = ("--store", self.folder / which, "--late-days", DAYS, "--retention-days", DAYS)
        return Server(self.manifest, *flags, env={"PYTHONPATH": path})

    def fill(self):
        today = datetime.datetime.now(datetime.UTC).date()
        with self.serve("other") as server:
            for name, metric in self.metrics.items():
                crowd = people(name)
                for ago in range(DAYS):
                    body = b"".join(Simulation(metric, crowd, DEVICES, ago).batches())
                    assert (
                        server.upload(metric, body, day=today - datetime.timedelta(ago))[0] == 200
                    )
            time.sleep(10)  # for folding
        (self.folder / "other").rename(self.folder / "filled")

    def prepare(self):
        for which in self.roots:
            shutil.rmtree(self.folder / which, ignore_errors=True)
            shutil.copytree(self.folder / "filled", self.folder / which)
        with self.serve("this") as server:
            while "ahead" not in server.log():
                time.sleep(1)
            print(server.log().splitlines()[-1])

    def add_reports(self, name, seed):
        metric = self.metrics[name]
        body = b"".join(Simulation(metric, people(name), 100, DAYS + seed).batches())
        for which in self.roots:
            with self.serve(which) as server:
                assert server.upload(metric, body)[0] == 200

    def visit(self, which, name, asked):
        """The seconds and the answer of a first visit."""
        with self.serve(which) as server:
            time.sleep(3)  # for the work of starting
            start = cpu_seconds(server.process)
            answer = server.estimate(self.metrics[name], interval="day", limit=20, **asked)
            return cpu_seconds(server.process) - start, answer


def check(old, new):
    """Shown counts are left out, since a release may denoise them, and so rank them, better."""
    for theirs, ours in zip(old["series"], new["series"], strict=True):
        rows = {str(row["value"]): row for row in theirs["estimates"]}
        pairs = [(rows[key], it) for it in ours["estimates"] if (key := str(it["value"])) in rows]
        assert theirs["reports"] == ours["reports"]
        assert len(pairs) > len(rows) / 2
        for key in ("unbiased", "stderr", "low", "high", "significant"):
            assert all(math.isclose(one[key], other[key]) for one, other in pairs), key


def compare(sides, case):
    (old, theirs), (new, ours) = (sides.visit(which, *CASES[case]) for which in sides.roots)
    check(theirs, ours)
    return old, new


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--runs", type=int, default=3, help="after new reports")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--folder", type=Path, help="keep the reports here, for later runs today")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        sides = Sides(arguments.other, arguments.folder or Path(temporary))
        if not (sides.folder / "filled").exists():
            sides.fill()
        sides.prepare()
        print_header("trend", "no new reports", "after new reports")
        # Cases share metrics, so all have their first visit before any report is added.
        first = {case: compare(sides, case) for case in arguments.case or CASES}
        seeds = itertools.count()
        for case, times in first.items():
            later = []
            for _ in range(arguments.runs):
                sides.add_reports(CASES[case][0], next(seeds))
                later.append(compare(sides, case))
            medians = map(statistics.median, zip(*later, strict=True))
            print_row(
                case, *(f"{a:.2f} s, {b:.2f} s: {a / b:.1f} times" for a, b in (times, medians))
            )


if __name__ == "__main__":
    main()
