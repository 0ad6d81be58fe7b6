"""A manifest with nothing left to work out, for clients in other languages.

docs/specification/resolved.md specifies it. It does not depend on the day on which it is written.
"""

import datetime
import hashlib
import json
import re
from decimal import Decimal
from typing import Any

from deniable_shared import notice, renewal
from deniable_shared.manifest import Manifest
from deniable_shared.metric import Metric
from deniable_shared.terms import collected, metric_terms

VERSION = 2


def resolve(manifest: Manifest) -> dict[str, Any]:
    document = {
        "version": VERSION,
        "app": manifest.app,
        "daily_cap": str(manifest.epsilon_per_day or manifest.daily_cost),
        "ask_again": manifest.ask_again,
        "metrics": {
            metric.name: {"position": position, **_metric(manifest, metric)}
            for position, metric in enumerate(manifest.metrics.values())
        },
        "notices": _notices(manifest),
    }
    if relay := manifest.relay:
        key = relay.key.encode().hex()
        document["relay"] = {"url": relay.url, "key": key, "upload_size": relay.upload_size}
    if shuffler := manifest.shuffler:
        document["shuffler"] = {
            "url": shuffler.url,
            "key": shuffler.key.encode().hex(),
            "epsilon": str(shuffler.epsilon),
            "manifest": shuffler.digest,
            "message_size": shuffler.message_size,
        }
    return {**document, "checksum": hashlib.sha256(canonical(document).encode()).hexdigest()}


def _metric(manifest: Manifest, metric: Metric) -> dict[str, object]:
    return {
        "fingerprint": metric.fingerprint,
        "identity": metric.identity(),
        "exact_epsilon": str(metric.mechanism.epsilon),
        "lifetime_epsilon": metric.lifetime_epsilon and str(metric.lifetime_epsilon),
        "renewal_seconds": metric.epsilon_per_year and renewal.interval(metric),
        "reports_per_day": metric.reports_per_day,
        "report_size": metric.report_size,
        "expires": metric.expires and metric.expires.isoformat(),
        "retired": metric.retired,
        "sample": metric.sample,
        "idle": metric.idle,
        "segments": list(metric.segments),
        "notice": notice.paragraph(manifest, metric),
        "terms": metric_terms(manifest, metric),
    }


def _notices(manifest: Manifest) -> list[dict[str, object]]:
    """The wording changes whenever a metric expires."""
    never = datetime.date.max
    ends = sorted({it.expires or never for it in collected(manifest, datetime.date.min)} | {never})
    return [
        {
            "until": None if end == never else end.isoformat(),
            "asked": asked,
            "page": page,
            "summary": notice.summary(manifest, end, asked=asked, page=page),
            "introduction": notice.introduction(manifest, end, asked=asked, page=page),
        }
        for end in ends
        for asked in (True, False)
        for page in (False, True)
    ]


def canonical(data: object) -> str:
    """RFC 8785's form of JSON data whose keys are ASCII."""
    if isinstance(data, dict):
        return "{" + ",".join(f'"{key}":{canonical(data[key])}' for key in sorted(data)) + "}"
    if isinstance(data, list):
        return "[" + ",".join(map(canonical, data)) + "]"
    if isinstance(data, bool) or not isinstance(data, int | float):
        return json.dumps(data, ensure_ascii=False)
    # As JavaScript prints a double: the same digits as Python, but an exponent less often.
    shortest = repr(float(data) + 0.0)
    if data and not 1e-6 <= abs(float(data)) < 1e21:
        return re.sub(r"e-0", "e-", shortest)
    return f"{Decimal(shortest):f}".removesuffix(".0")
