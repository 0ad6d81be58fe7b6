"""The OpenAPI document describes every route, and the running service keeps to it."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

import deniable
from deniable_aggregator.service.dashboard import page
from deniable_shared.ohttp import seal_request
from support.processes import TOKEN
from support.relay import new_keys
from support.service import METRICS, Service

EVERY_TYPE = """
[metrics.flag]
type = "boolean"
epsilon = 1
publish_epsilon = 100

[metrics.minutes]
type = "number"
min = 0
max = 60
epsilon = 1

[metrics.latency]
type = "histogram"
edges = [1, 10]
epsilon = 1

[metrics.grid]
type = "table"
fields = { os = ["a", "b"], theme = ["c", "d"] }
epsilon = 1
"""
CHECKS = [
    schemathesis.checks.not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]


@schemathesis.serializer("message/ohttp-req")
def _as_it_is(context, body):
    return body


def test_the_document_has_every_route_and_no_other(shared_service):
    paths = shared_service.call("GET", "/openapi.json").json["paths"]
    described = {(method.upper(), path) for path in paths for method in paths[path]}
    pages = {route.path for route in page.routes}
    served = {(route.method, route.resource.canonical) for route in shared_service.routes}
    assert {each for each in described if each[1] not in pages} == {
        each for each in served if each[0] != "HEAD" and each[1] not in pages
    }


@pytest.mark.slow
@pytest.mark.long
def test_schemathesis_finds_no_answer_that_the_document_rules_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Service(tmp_path, METRICS + EVERY_TYPE, gateway_keys=new_keys(tmp_path)) as service:
        schema = schemathesis.openapi.from_url(f"http://127.0.0.1:{service.port}/openapi.json")
        schema.validate()
        for metric in service.metrics.values():
            reports = b"".join(deniable.randomize(metric, "a") for _ in range(20))
            assert service.upload(metric, reports, token=TOKEN).status == 200
        succeeded = {
            result.ok().label: exercise(service, result.ok())
            for result in schema.get_all_operations()
        }
    # A run that got only refusals would have checked no schema but the problem's.
    assert [label for label, seen in succeeded.items() if not seen] == []


def exercise(service, operation):
    """Send valid and invalid requests. True if any succeeded."""
    statuses = set()

    def send(case, token=TOKEN):
        response = case.call(headers={"Authorization": f"Bearer {token}"}, timeout=120)
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    names = st.sampled_from(list(service.metrics))
    cases = operation.as_strategy()
    if "{metric}" in operation.path and operation.method != "options":
        cases |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

    @settings(max_examples=25, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(cases, st.just(None) | names | names)
    def generated(case, name):
        # Random names and fingerprints would all stop at the first check.
        if name and "{metric}" in operation.path:
            case.path_parameters = {"app": "notes", "metric": name}
            if isinstance(case.query, dict) and "day" in case.query:
                fingerprint = service.metrics[name].fingerprint
                case.query |= {"fingerprint": fingerprint, "day": str(service.day)}
        send(case)

    for metric in service.metrics.values() if "{metric}" in operation.path else [None]:
        case = operation.Case(**plain_request(service, operation, metric))
        send(case)
        send(case, token="wrong")
    if "{" in operation.path:
        generated()
    return min(statuses) < 300


def plain_request(service, operation, metric):
    if operation.label == "POST /.well-known/ohttp-gateway":
        body, _ = seal_request(service.context.settings.gateway_keys.configs[0], b"")
        return {"body": body, "media_type": "message/ohttp-req"}
    if operation.path.endswith("/batches"):
        empty = {
            "day": str(service.day),
            "name": "a",
            "message_size": 9,
            "messages": 0,
            "parts": [],
        }
        body = {"body": json.dumps(empty).encode(), "media_type": "application/octet-stream"}
        return body | {"path_parameters": {"app": "notes"}}
    if operation.path.endswith("/previews"):
        body = {"epsilon": 1, "from": str(service.day), "to": str(service.day)}
        return {"body": body, "media_type": "application/json", "path_parameters": {"app": "notes"}}
    if metric is None:
        file = {"body": b"a\nb\n", "media_type": "application/octet-stream"}
        return file if operation.method == "post" else {}
    request = {"path_parameters": {"app": "notes", "metric": metric.name}}
    asked = {"candidate": "a"} if metric.type == "string" else {}
    if operation.method != "post":
        return request | {"query": asked if operation.path.endswith("/estimate") else {}}
    request["media_type"] = "application/json"
    if operation.path.endswith("/reports"):
        return request | {
            "query": {"fingerprint": metric.fingerprint, "day": str(service.day)},
            "headers": {"Idempotency-Key": "0" * 32},
            "body": {"records": [deniable.randomize(metric, "a").hex()]},
        }
    if operation.path.endswith("/estimate"):
        return request | {"body": {"candidates": ["a"]} if asked else {}}
    if operation.path.endswith("/withdrawals"):
        return request | {"body": {"reports_per_day": 2}}
    if operation.path.endswith("/erasures"):
        return request | {"body": {"from": "2030-06-01", "to": "2030-06-02"}}
    return request | {"body": {"epsilon": 1, "from": "2030-06-01", "to": str(service.day)}}
