"""The tools, resources and prompts that the conformance suite asks for, on stdio."""

import base64
import json
from typing import Annotated

import anyio
import mcp_types as types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.prompts.base import UserMessage
from mcp.shared.exceptions import MCPError
from pydantic import Field

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
SILENCE = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAAB9AAACABAAZGF0YQIAAAA="
IMAGE = types.ImageContent(data=PIXEL, mime_type="image/png")

server = MCPServer("conformance", log_level="CRITICAL")


def text(words):
    return types.TextContent(text=words)


def embedded(uri, words):
    return types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, mime_type="text/plain", text=words))


def fixed_tool(name, *content):
    server.add_tool(lambda: types.CallToolResult(content=list(content)), name=name, description="A fixed result.")


fixed_tool("test_simple_text", text("This is a simple text response for testing."))
fixed_tool("test_image_content", IMAGE)
fixed_tool("test_audio_content", types.AudioContent(data=SILENCE, mime_type="audio/wav"))
fixed_tool("test_embedded_resource", embedded("test://embedded-resource", "This is an embedded resource content."))
fixed_tool("test_multiple_content_types", text("Several:"), IMAGE, embedded("test://mixed-content-resource", "{}"))
fixed_tool("test_logging_tool", text("Nothing was logged."))
fixed_tool("short_lived", text("Here until the list changes."))


@server.tool(description="Wants its argument in a header too.")
def test_custom_headers(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return region


@server.tool(description="Always fails.")
def test_error_handling():
    raise ToolError("This tool intentionally returns an error for testing")


@server.tool(description="Reports progress.")
async def test_tool_with_progress(context: Context):
    for done in 0, 50, 100:
        await context.report_progress(done, 100)
        await anyio.sleep(0.05)
    return "Done."


@server.tool(description="Needs the client's model.")
def test_missing_capability():
    needs = {"requiredCapabilities": {"sampling": {}}}
    raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "This needs sampling", needs)


@server.tool(description="Asks the client's user.")
def test_streaming_elicitation():
    form = types.ElicitRequestFormParams(message="Sure?", requested_schema={"type": "object", "properties": {}})
    return types.InputRequiredResult(input_requests={"sure": types.ElicitRequest(params=form)})


@server.tool(description="Takes a tool away, or brings it back.")
async def test_trigger_tool_change(context: Context):
    if any(tool.name == "short_lived" for tool in await server.list_tools()):
        server.remove_tool("short_lived")
    else:
        fixed_tool("short_lived", text("Here until the list changes."))
    await context.notify_tools_changed()
    return "Changed."


@server.tool(description="Says that the prompts have changed.")
async def test_trigger_prompt_change(context: Context):
    await context.notify_prompts_changed()
    return "Changed."


@server.resource("test://static-text", description="Text.", mime_type="text/plain")
def static_text():
    return "This is the content of the static text resource."


@server.resource("test://static-binary", description="An image.", mime_type="image/png")
def static_binary():
    return base64.b64decode(PIXEL)


@server.resource("test://template/{id}/data", description="By id.", mime_type="application/json")
def template(id: str):
    return json.dumps({"id": id, "templateTest": True, "data": f"Data for ID: {id}"})


@server.prompt(description="No arguments.")
def test_simple_prompt():
    return "This is a simple prompt for testing."


@server.prompt(description="Two arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@server.prompt(description="A resource.")
def test_prompt_with_embedded_resource(resourceUri: str):
    return [UserMessage(embedded(resourceUri, "Embedded resource content for testing.")), UserMessage("Process it.")]


@server.prompt(description="An image.")
def test_prompt_with_image():
    return [UserMessage(IMAGE), UserMessage("Please analyze the image above.")]


@server.completion()
async def complete(reference, argument, context):
    return types.Completion(values=[word for word in ("paris", "park") if word.startswith(argument.value)])


server.run()
