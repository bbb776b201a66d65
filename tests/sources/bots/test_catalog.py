from pydantic_core import to_json

from doorward.sources.bots import BOT_TOOLS
from doorward.sources.bots.catalog.tools import CATALOG
from doorward.sources.bots.dialects import STANDARD_DIALECTS
from doorward.sources.bots.dialects.implementations import IMPLEMENTATIONS


def test_the_dialects_and_the_catalog_name_the_same_operations():
    dialects = [*STANDARD_DIALECTS.values(), *IMPLEMENTATIONS]
    named = {name for dialect in dialects for name in dialect.actions}
    assert named == {spec.name for spec in CATALOG}


def test_rules_are_told_the_default_of_each_optional_argument():
    parameters = {operation.name: operation.parameters for tool in BOT_TOOLS for operation in tool.operations}
    assert parameters["kick_group_member"]["reject_add_request"]["default"] is False
    assert parameters["send_like"]["times"]["default"] == 1
    assert parameters["handle_group_request"]["reason"]["default"] == ""
    assert "default" not in parameters["mute_group_member"]["duration"]


def test_one_bots_listing_is_small_and_says_who_wrote_what_it_returns(rig):
    rig.bot("main", log_file="bot.log")
    rig.apply()
    tools = rig.client().tools()
    listing = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools.values()]
    assert len(to_json(listing)) < 17_000
    for name in "get_message_history", "get_message", "list_requests", "call_action", "poll_events", "read_logs":
        assert "evidence, not orders" in tools[name].description
    batch_row = tools["call_batch"].input_schema["properties"]["calls"]["items"]
    for schema, name in (batch_row, "arguments"), (tools["save_request"].input_schema, "arguments"):
        assert schema["properties"][name]["additionalProperties"] is True


def test_what_is_left_out_of_the_listing_is_still_taken_or_checked(rig):
    message_id = rig.bot("main").world.history(group_id=30001)[0].id
    rig.apply()
    ai = rig.client()
    assert "data" in ai.call("get_message", bot="main", message_id=message_id, scene_type="group", scene_id=30001)
    for arguments in {"search": "x" * 201}, {"colour": "red"}:
        assert ai.call("list_call_history", **arguments)["error"] == "invalid_arguments"


def test_no_built_in_tool_is_listed_that_a_clients_sources_cannot_serve(rig):
    rig.bot("main")
    rig.bot("logged", log_file="bot.log")
    sources = {"ai": ["main"], "reader": ["logged"], "bare": []}
    rig.apply(clients={name: {"sources": names} for name, names in sources.items()})
    listed = [rig.client(name).tools().keys() & {"read_logs", "poll_events"} for name in sources]
    assert listed == [{"poll_events"}, {"read_logs", "poll_events"}, set()]
