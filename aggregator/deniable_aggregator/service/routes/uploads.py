"""The upload route: reading an upload from a request, and answering once it is durable.

Nearly every request is a few bytes that arrive with their headers, so that case does the least.
"""

from collections.abc import Mapping

from aiohttp import web

from deniable_aggregator.engine.ingest import (
    SMALL_BYTES,
    IncomingUpload,
    Ingest,
    Receipt,
    longest_body,
    needs_token,
)
from deniable_aggregator.engine.refusals import BulkUpload
from deniable_aggregator.engine.rights import Right, Rights
from deniable_aggregator.engine.targets import Target
from deniable_aggregator.runtime import limits
from deniable_aggregator.service.context import Context
from deniable_aggregator.service.http import receipts
from deniable_aggregator.service.http.auth import refusal, rights_of
from deniable_aggregator.service.http.bodies import declared_length, read_body
from deniable_aggregator.service.http.problems import Problem, as_problem

ROUTE = "/v1/apps/{app}/metrics/{metric}/reports"
# Any page may upload, as any device may. No other route answers another origin.
CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "Retry-After"}

_BINARY, _JSON = "application/octet-stream", "application/json"
_ANSWERED = ("requests", ROUTE, "200")


class Intake:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.ingest = Ingest(context, context.capping, context.meter.add)

    def routes(self) -> list[web.RouteDef]:
        return [web.post(ROUTE, self.take), web.options(ROUTE, _preflight)]

    async def take(
        self, request: web.Request, target: Target | None = None, key: str | None = None
    ) -> web.StreamResponse:
        """Answer an upload. Given what its URL names, the request need not have met the router."""
        context, routed = self._context, target is None
        rights: Rights = ()
        try:
            rights = rights_of(request, context.settings)
            sender = None if rights else context.throttle.charge(request)
            if target is None:
                names, query = request.match_info, request.query
                target = await self.ingest.targets.resolve(
                    request.raw_path, names["app"], names["metric"], query.items()
                )
                key = query.get("key")
            key, is_json = key_and_form(request.headers, key)
            is_spared = rights and Right.UPLOAD in rights
            address = None if is_spared else context.capped_address(request, known=sender)
            length, content = declared_length(request), request.content
            if length and length <= SMALL_BYTES and not is_json and content.is_eof():
                upload = IncomingUpload(target, key, content.read_nowait(), False, address)
                taken = await self.ingest.accept(upload, rights)
            else:
                upload = IncomingUpload(target, key, b"", is_json, address)
                taken = await self._receive(request, upload, length, rights)
        except BulkUpload as error:
            tried = "Authorization" in request.headers
            return self._refuse(request, refusal(rights, Right.UPLOAD) if tried else error)
        except Exception as error:
            return self._refuse(request, error)
        context.meter.add(_ANSWERED)
        body = receipts.document(taken)
        if routed:
            return web.Response(body=body, headers=receipts.HEADERS)
        return receipts.send(request, receipts.HEADERS, body)

    async def _receive(
        self, request: web.Request, upload: IncomingUpload, length: int | None, rights: Rights
    ) -> Receipt:
        """Take a body that is long, JSON, chunked or still on its way."""
        target, is_json = upload.target, upload.is_json
        self.ingest.screen(target, upload.key, None if is_json else length, rights)
        most = longest_body(target, is_json, rights)
        if length is not None and length > most:
            raise needs_token(target)
        request = request if length else request.clone(client_max_size=most)
        with self._context.bodies.room_for(request, most if length is None else length):
            try:
                upload.body = await read_body(request)
            except Problem as problem:
                if problem.status == 413 and most < limits.MAX_BODY_BYTES:
                    raise needs_token(target) from None
                raise
            return await self.ingest.accept(upload, rights)

    def _refuse(self, request: web.Request, error: Exception) -> web.Response:
        response = as_problem(request, error).response()
        response.headers.update(CORS)
        if response.status == 408:
            response.force_close()
        self._context.meter.add(("requests", ROUTE, str(response.status)))
        return response


async def _preflight(request: web.Request) -> web.Response:
    allowed = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key",
        "Access-Control-Max-Age": "86400",
    }
    return web.Response(status=204, headers=allowed)


def key_and_form(headers: Mapping[str, str], key: str | None) -> tuple[str, bool]:
    """An upload's idempotency key, given that of its URL, and whether its body is JSON."""
    if key is None:
        key = headers.get("Idempotency-Key", "")
    elif headers.get("Idempotency-Key", key).lower() != key.lower():
        raise Problem(400, "the key parameter and the Idempotency-Key header differ")
    kind = headers.get("Content-Type", _BINARY)  # as HTTP lets a receiver assume
    if kind != _BINARY:
        kind = kind.partition(";")[0].strip().lower()
        if kind not in (_BINARY, _JSON):
            raise Problem(415, f"Content-Type must be {_BINARY} or {_JSON}, or be left out")
    return key, kind == _JSON
