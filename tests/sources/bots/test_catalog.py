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
