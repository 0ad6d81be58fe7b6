"""The terms that a stored yes covers. They have a file of their own, which a no never needs."""

import datetime
import json
import os
from contextlib import suppress

from deniable._privacy.budget import date_of, day_of
from deniable._runtime import Runtime
from deniable._source import ManifestFile
from deniable._state import files
from deniable._state.consent import AGREED, Consent
from deniable_shared.errors import InputError
from deniable_shared.manifest import Manifest
from deniable_shared.terms import Terms, lacks_labels, terms_of, uncovered, with_labels, withholding

_VERSION = 1


class Agreement:
    def __init__(self, consent: Consent, manifest: Manifest, runtime: Runtime) -> None:
        self._consent, self._manifest, self._runtime = consent, manifest, runtime
        self._path = os.path.join(consent.folder, files.TERMS)
        self._today = date_of(day_of(runtime.now()))
        self._judged: tuple[object, Manifest] = None, manifest

    def store(self) -> None:
        self._store(terms_of(self._manifest, self._today))

    def settle(self) -> None:
        """Write down what a stored yes left unsaid, before a commit replaces the manifest."""
        with suppress(Exception):  # terms that cannot be read stay as they are
            if (agreed := self._agreed()) != self._stored():
                self._store(agreed)

    def covered(self) -> Manifest:
        """The manifest without the metrics and labels that await a new yes."""
        if self._consent.decision() != AGREED:
            return self._manifest
        try:
            return withholding(self._manifest, self._agreed(), self._today)
        except Exception:  # terms that cannot be read cover nothing
            return withholding(self._manifest, {}, self._today)

    def not_covered(self) -> frozenset[str]:
        """The metrics that ask for more than the user's yes, if that is what decides."""
        if self._consent.decision() != AGREED:
            return frozenset()
        try:
            return uncovered(self._manifest, self._agreed(), self._today)
        except Exception:  # terms that cannot be read cover nothing
            return uncovered(self._manifest, {}, self._today)

    def still_covered(self) -> Manifest:
        """`covered` for a running app, since another copy of it may store a yes to less.

        It never waits for the database, and judges again only when the terms or the day change.
        """
        if self._consent.decision() != AGREED:
            return self._manifest
        today = date_of(day_of(self._runtime.now()))
        with suppress(OSError):
            stored = files.read(self._path)
            if (stored, today) != self._judged[0]:
                self._judged = (stored, today), self._covered_by(stored, today)
        return self._judged[1]

    def _covered_by(self, stored: bytes | None, today: datetime.date) -> Manifest:
        if stored is None:
            return self._manifest
        try:
            return withholding(self._manifest, with_labels(_parsed(stored), self._manifest), today)
        except Exception:  # terms that cannot be read cover nothing
            return withholding(self._manifest, {}, today)

    def _store(self, terms: dict[str, Terms]) -> None:
        data = json.dumps({"version": _VERSION, "metrics": terms}, sort_keys=True)
        files.store(self._consent.folder, files.TERMS, data.encode())

    def _agreed(self) -> dict[str, Terms]:
        stored = self._stored()
        if stored is not None and not lacks_labels(stored):
            return stored
        last = last_manifest(self._consent.folder, self._runtime) or self._manifest
        return terms_of(last, self._today) if stored is None else with_labels(stored, last)

    def _stored(self) -> dict[str, Terms] | None:
        stored = files.read(self._path)
        return None if stored is None else _parsed(stored)


def _parsed(stored: bytes) -> dict[str, Terms]:
    data = json.loads(stored)
    return dict(data["metrics"]) if data["version"] == _VERSION else {}


def last_manifest(folder: str, runtime: Runtime) -> Manifest | None:
    """The one that the app last ran with. None if there is none, or it cannot be read."""
    with suppress(ImportError):  # a choice can be stored and shown without SQLite
        from deniable._state import device
        from deniable._state.database import StateError

        with suppress(StateError, InputError):
            patience = runtime.policy.caller_patience
            stored = device.inspect(folder, patience, device.StoredState.manifest, queue=False)
            return ManifestFile(folder, stored).parse() if stored else None
    return None
