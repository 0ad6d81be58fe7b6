"""A client written from docs/specification/minimal.md alone. It imports nothing of Deniable."""

import secrets
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def period_around(period, day):
    if period == "install":
        return date.min, date.max
    if period == "week":
        return day - day.weekday() * DAY, day + (6 - day.weekday()) * DAY
    if period == "month":
        return day.replace(day=1), (day.replace(day=1) + 31 * DAY).replace(day=1) - DAY
    return day, day


def index_of(metric, value):
    values = metric["identity"]["domain"].get("values")
    if values is None:
        return int(value) if isinstance(value, bool) else None
    text = unicodedata.normalize("NFC", value) if isinstance(value, str) else None
    return values.index(text) if text in values else len(values)


def report_of(metric, index, draw):
    def below(bound):
        return next(it for it in iter(draw, None) if it < 2**32 - 2**32 % bound) % bound

    mechanism = metric["identity"]["mechanism"]
    size, kept = mechanism["size"], draw() < mechanism["keep"]
    steps = {0} if kept else set()
    if mechanism["name"] == "rr":
        steps = steps or {1 + below(size - 1)}
    else:
        for longest in range(size - mechanism["members"] + kept, size):
            step = 1 + below(longest)
            steps.add(longest if step in steps else step)
    numbers = sorted((index + step) % size for step in steps)
    if mechanism["name"] == "subset" and metric["report_size"] == -(-size // 8):
        return sum(1 << it for it in numbers).to_bytes(metric["report_size"], "little")
    return b"".join(it.to_bytes(1 if size <= 256 else 2) for it in numbers)


def is_supported(metric):
    identity = metric["identity"]
    kind = identity["domain"]["type"]
    plain = "combine" not in identity and metric["idle"] is None and metric["sample"] != "uniform"
    return (
        identity["mechanism"]["name"] in ("rr", "subset")
        and "one_in" not in identity
        and metric["renewal_seconds"] is None
        and (kind == "event" or (kind in ("boolean", "category") and plain))
    )


class State:
    """What a real client stores."""

    def __init__(self):
        self.today, self.terms, self.queue = date.min, None, []
        self.spent_today, self.lifetime, self.last_day, self.overflowed = {}, {}, {}, {}


class Run:
    def __init__(self, manifest, state, clock, draw=lambda: secrets.randbits(32)):
        self._manifest, self._state, self._clock, self._draw = manifest, state, clock, draw
        self._usable = manifest["version"] == 2 and not {"relay", "shuffler"} & manifest.keys()
        self._recorded = set()
        self._tick()

    def consent(self, choice):
        self._tick()
        state = self._state
        state.terms = {name: it["terms"] for name, it in self._live()} if choice else None
        if not choice:
            state.queue, self._recorded = [], set()
        self._tick()

    def record(self, name, value=None, rank=None):
        self._tick()
        state, metric = self._state, self._on().get(name)
        if metric is None:
            return
        each_run = metric["identity"].get("period") == "run"
        ours = [it for it in state.queue if (it["name"], it["of"]) == (name, metric["fingerprint"])]
        if metric["identity"]["domain"]["type"] == "event":
            self._recorded.add(name)
            for upload in ours:
                if not each_run and upload["day"] >= state.today:
                    upload["report"] = report_of(metric, 1, self._draw)
            return
        index = index_of(metric, value)
        if index is None or (each_run and name in self._recorded):
            return
        self._recorded.add(name)
        fair = metric["sample"] == "fair"
        rank = (secrets.randbits(52) if rank is None else rank) if fair else 0
        waits = fair and state.overflowed.get(name, state.today) != state.today
        if self._charge(name, index, state.today, waits, rank):
            return
        fresh = [it for it in ours if it["day"] == state.today and not it["attempted"]]
        if fresh and rank < (last := max(fresh, key=lambda it: it["rank"]))["rank"]:
            last.update(rank=rank, report=report_of(metric, index, self._draw))
        if fair and state.spent_today.get(name, (0, 0))[0] >= metric["reports_per_day"]:
            state.overflowed.setdefault(name, state.today)

    def end(self):
        self._tick()
        for name, _ in self._events(of_a_run=True):
            self._charge(name, int(name in self._recorded), self._state.today, waits=False)

    def send(self, post):
        """`post` takes a path and a body, and gives the status, or None, and seconds to wait."""
        self._tick()
        state, now = self._state, self._clock()
        state.queue = [it for it in state.queue if state.today <= it["until"]]
        for upload in [it for it in state.queue if it["ready"] <= now and self._usable]:
            upload.update(attempted=True, ready=now + HOUR)
            path = "/v1/apps/{app}/metrics/{name}/reports?fingerprint={of}&day={day}&key={key}"
            status, wait = post(path.format(app=self._manifest["app"], **upload), upload["report"])
            upload["ready"] = now + min(max(HOUR, timedelta(seconds=wait)), DAY)
            if status == 200 or status in set(range(400, 500)) - {404, 407, 408, 409, 429}:
                state.queue.remove(upload)

    def _tick(self):
        state = self._state
        if self._clock().date() > state.today:
            state.today, state.spent_today = self._clock().date(), {}
        for name, metric in self._events(of_a_run=False):
            last = period_around(metric["identity"]["period"], state.today)[1]
            self._charge(name, 0, min(last, _last_live_day(metric)), waits=True)

    def _live(self):
        metrics = sorted(self._manifest["metrics"].items(), key=lambda it: it[1]["position"])
        today = self._state.today
        return [
            (name, it) for name, it in metrics if not it["retired"] and today <= _last_live_day(it)
        ]

    def _on(self):
        agreed = self._state.terms if self._usable and self._state.terms else {}
        return {
            name: it
            for name, it in self._live()
            if is_supported(it) and agreed.get(name) == it["terms"]
        }

    def _events(self, of_a_run):
        return [
            (name, it)
            for name, it in self._on().items()
            if it["identity"]["domain"]["type"] == "event"
            and (it["identity"]["period"] == "run") == of_a_run
        ]

    def _charge(self, name, index, day, waits, rank=0):
        state, metric = self._state, self._manifest["metrics"][name]
        cost, period = Fraction(metric["exact_epsilon"]), metric["identity"].get("period")
        first, last = period_around(period, state.today)
        reports, spent = state.spent_today.get(name, (0, 0))
        lifetime = state.lifetime.get(name, 0) + cost
        if (
            reports >= metric["reports_per_day"]
            or spent + cost > metric["reports_per_day"] * cost
            or sum(it for _, it in state.spent_today.values()) + cost
            > Fraction(self._manifest["daily_cap"])
            or lifetime > Fraction(metric["lifetime_epsilon"] or lifetime)
            or (name in state.last_day and first <= state.last_day[name])
        ):
            return False
        state.spent_today[name], state.lifetime[name] = (reports + 1, spent + cost), lifetime
        until = day + 7 * DAY
        if period in ("week", "month", "install"):
            state.last_day[name] = last
        if period in ("week", "month"):
            until = max(until, period_around(period, last + DAY)[1])
        ready = datetime.combine(day + DAY, time(), UTC) if waits else self._clock()
        upload = {
            "name": name,
            "of": metric["fingerprint"],
            "day": day,
            "key": secrets.token_hex(16),
        }
        upload |= {"report": report_of(metric, index, self._draw), "rank": rank}
        state.queue.append(upload | {"ready": ready, "until": until, "attempted": False})
        return True


def _last_live_day(metric):
    return date.fromisoformat(metric["expires"]) if metric["expires"] else date.max
