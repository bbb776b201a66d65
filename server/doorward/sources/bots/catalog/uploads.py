"""`upload_file`: a file whose content is in the call itself, so that the bot opens no path or URL."""

import base64

from doorward.api.messages import JsonObject
from doorward.errors import InvalidArguments
from doorward.sources.bots.catalog.arguments import FILE_NAME, STRING, SWITCH, ArgumentSpec, choice
from doorward.sources.bots.catalog.specs import SCENE_ID, BotCall, OperationSpec
from doorward.words import phrase

# A table, because splitting a megabyte into words would hold the event loop. U+3000 is the last space in Unicode.
_NO_WHITESPACE = {code: None for code in range(0x3001) if chr(code).isspace()}


def file_content(arguments: JsonObject) -> bytes:
    content: str = arguments["content"]
    try:
        if arguments["base64"]:
            return base64.b64decode(content.translate(_NO_WHITESPACE), validate=True)
        return content.encode()
    except ValueError:
        raise InvalidArguments("Invalid arguments: content is not valid base64. Correct them and retry.") from None


async def _upload(call: BotCall) -> JsonObject:
    name = call.arguments["name"]
    encoded = base64.b64encode(file_content(call.arguments)).decode()
    file_id = await call.bot.dialect.upload_file(call.send_action, call.chat, name, encoded)
    return {"data": {"file_id": file_id, "file_name": name}}


UPLOAD_FILE = OperationSpec(
    name="upload_file",
    tier="dangerous",
    about="Send a file to a chat, from content given here: never a path or URL.",
    summary=lambda words: phrase("Upload the file {name} to {chat}", name=words.quoted("name"), chat=words.chat),
    run=_upload,
    check=file_content,
    arguments={
        "scene_type": ArgumentSpec(choice("group", "private")),
        "scene_id": SCENE_ID,
        "name": ArgumentSpec(FILE_NAME, "The name that the file gets."),
        "content": ArgumentSpec(STRING, "The file's text, or with `base64` its encoded bytes."),
        "base64": ArgumentSpec(SWITCH, "Whether `content` is base64.").optional(False),
    },
)
