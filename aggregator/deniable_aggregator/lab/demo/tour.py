"""The short demo: four metrics, randomized by the SDK's own code and sent over HTTP."""

import datetime
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import deniable
from deniable_aggregator.library.remote import Aggregator, AggregatorError
from deniable_shared.metric import Metric

MANIFEST = """\
version = 1
app = "notes"

[metrics.dark_mode]
type = "boolean"
epsilon = 1.1
period = "day"
description = "Is dark mode on?"

[metrics.browser]
type = "category"
values = ["Chrome", "Safari", "Edge", "Firefox"]
epsilon = 2
period = "day"
description = "Which browser opens shared notes?"

[metrics.font]
type = "string"
mechanism = "rappor"
parameters = { bits = 32, hashes = 1, cohorts = 16, f = 0.1, p = 0.1, q = 0.8 }
period = "day"
description = "Which font is the editor set to?"

[metrics.emoji]
type = "string"
mechanism = "cms"
epsilon = 4
parameters = { rows = 256, width = 256 }
period = "day"
description = "Which emoji was typed first today?"
"""

# Made-up weights. A weight of 0 shows what a value that nobody holds looks like.
POPULATIONS: dict[str, dict[Any, float]] = {
    "dark_mode": {True: 62, False: 38},
    "browser": {"Chrome": 55, "Safari": 24, "Edge": 11, "Firefox": 7, "Lynx": 3},
    "font": {"Inter": 46, "Georgia": 27, "Fira Code": 17, "Comic Sans": 10, "Wingdings": 0},
    "emoji": {"😂": 36, "🎉": 25, "👍": 18, "🔥": 12, "🙏": 7, "🦄": 2, "🥦": 0},
}

# A whole client has a thread and a state folder that it syncs, so only a few devices get one.
CLIENTS = 10
CROWD = 30_000
_FLUSH_SECONDS = 60


class Tour:
    """Made-up devices, the first `CLIENTS` of which run the whole SDK."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.manifest = folder / "telemetry.toml"
        self.manifest.write_text(MANIFEST, "utf-8")
        self.metrics = list(deniable.load_manifest(self.manifest).metrics.values())
        rng = np.random.default_rng()
        self._held: dict[str, list[Any]] = {}
        for name, population in POPULATIONS.items():
            values, weights = list(population), np.array(list(population.values()))
            drawn = rng.choice(len(values), CLIENTS + CROWD, p=weights / weights.sum())
            self._held[name] = [values[index] for index in drawn]

    def run_clients(self, url: str) -> None:
        """Each records, spends its budget on disk and uploads without a token, as in an app."""
        for device in range(CLIENTS):
            state = self._folder / "devices" / str(device)
            with deniable.Client(self.manifest, url=url, consent=True, state_dir=state) as client:
                for name, held in self._held.items():
                    client.record(name, held[device])
                if not client.flush(timeout=_FLUSH_SECONDS):
                    raise AggregatorError(f"a demo device could not upload to {url}")

    def send_crowd(self, aggregator: Aggregator, metric: Metric) -> None:
        """The other devices' reports, from the SDK's randomizer, in one bulk upload."""
        held = self._held[metric.name][CLIENTS:]
        reports = b"".join(deniable.randomize(metric, value) for value in held)
        today = datetime.datetime.now(datetime.UTC).date()
        aggregator.upload(metric, today.isoformat(), reports)

    def compare(self, aggregator: Aggregator, metric: Metric) -> dict[str, Any]:
        """The aggregator's estimate, with the truth, which it never saw, in each row."""
        candidates = list(POPULATIONS[metric.name]) if metric.type == "string" else None
        document = aggregator.estimate(metric.app, metric.name, candidates=candidates).to_dict()
        encode = metric.domain.encode
        truth = Counter(encode(value) for value in self._held[metric.name])
        for row in document["estimates"]:
            row["true"] = truth[encode(row["value"])]
        return document
