"""Uploads through a shuffler, as docs/specification/shuffler.md lays down."""

from deniable._network.transport import Transport
from deniable._privacy.sampling import QueuedUpload
from deniable._retry import Reply
from deniable_shared.periods import date_of
from deniable_shared.relay import parse_key_config
from deniable_shared.shuffling import protocol


class ShuffledTransport(Transport):
    def _exchange(self, upload: QueuedUpload, route: str) -> Reply:
        """The upload joins the batch of the manifest that it was made under, with its dummies."""
        _, _, path, key, digest, message_size, _ = route.split()
        tag, size = (
            protocol.tag(upload.metric, upload.fingerprint, upload.segment),
            upload.report_size,
        )
        config, body = parse_key_config(key), bytearray()
        for start in range(0, len(upload.body), size):
            message = protocol.message(tag, upload.body[start : start + size], int(message_size))
            with self.link.encrypting("shuffler"):
                from deniable_shared.ohttp import seal_request

                body += seal_request(config, message)[0]
        target = f"{path}?manifest={digest}&day={date_of(upload.day)}&key={upload.key}"
        return self._post(target, {}, bytes(body))._replace(peer="shuffler")
