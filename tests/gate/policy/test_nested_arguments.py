"""Rules on arguments inside lists and objects, which a call can leave out, nest or name twice."""

import pytest

from tests.endpoint.wire import Http
from tests.sources.upstream.rough import Rough, serve, tool

SCHEMA = {
    "type": "object",
    "properties": {"steps": {"type": "array"}, "options": {"type": "object"}, "words": {"type": "array"}},
    "additionalProperties": True,
}
RULES = [
    {"tool": "up__change", "when": {"steps.mode": "append"}, "then": "allow"},
    {"tool": "up__change", "when": {"options.dry_run": True}, "then": "allow"},
    {"tool": "up__change", "when": {"options.force": True}, "then": "deny"},
    {"tool": "up__change", "when": {"words": "drop"}, "then": "deny"},
]
APPEND = {"mode": "append"}


@pytest.fixture(scope="module")
def daemon(shared_scene, tmp_path_factory):
    rough = Rough(tmp_path_factory.mktemp("up") / "up", tool("change", inputSchema=SCHEMA))
    serve(shared_scene.daemon, rules=RULES, up=rough.config(tiers={"change": "write"}))
    return shared_scene.daemon


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        ({"steps": [APPEND, APPEND]}, "ok"),
        ({"steps": [APPEND, {"text": "with the server's own default"}]}, "pending"),
        ({"steps": [APPEND, {"mode": None}]}, "pending"),
        ({"steps": [APPEND, {"mode": []}]}, "pending"),
        ({"steps": [APPEND, "overwrite"]}, "pending"),
        ({"steps": [APPEND, [{"mode": "overwrite"}]]}, "pending"),
        ({"options": {"dry_run": False}, "options.dry_run": True}, "pending"),
        ({"options.dry_run": True}, "pending"),
        ({"options": {"force": True}, "options.force": False}, "refused"),
        ({"words": [["keep"], ["drop"]]}, "refused"),
    ],
)
def test_no_shape_of_a_call_gains_an_allow_or_escapes_a_deny(daemon, arguments, outcome):
    with Http(daemon) as http:
        http.call("up__change", arguments).json()
    assert daemon.api.history({"kinds": ["call"], "limit": 1})[0]["outcome"] == outcome
