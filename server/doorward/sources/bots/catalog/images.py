"""The `images` extra: reading a received picture, and sending one of the operator's. No call holds a path or URL."""

import asyncio
import base64
from pathlib import Path

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, Refusal
from doorward.sources.bots import pictures
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.catalog.arguments import FILE_NAME, TEXT, ArgumentSpec, choice, integer
from doorward.sources.bots.catalog.reads import fetch_message_in_scope
from doorward.sources.bots.catalog.results import PAGING, page, result_shape
from doorward.sources.bots.catalog.sending import send_segments
from doorward.sources.bots.catalog.specs import ONE_MESSAGE, SCENE_ID, STRANGERS, BotCall, OperationSpec
from doorward.sources.bots.messages import segment
from doorward.words import phrase

_SIGNATURE_BYTES = 16
_LISTED = result_shape("name size")


def image_folder_of(bot: Bot) -> Path:
    if not bot.config.image_folder:
        raise Refusal("The operator has set no image folder.", code="no_image")
    return pictures.folder_in(bot.data_folder, bot.config.image_folder)


async def _get_image(call: BotCall) -> JsonObject:
    _, message = await fetch_message_in_scope(call)  # fetched now, because the key in a picture's URL expires
    images = [part["data"] for part in message.segments if part["type"] in ("image", "mface")]
    index = call.arguments["index"]
    if index >= len(images):
        raise CallFailed(f"That message has {len(images)} pictures, and `index` counts from 0.", code="no_image")
    content = await pictures.fetch_picture(images[index].get("url", ""), call.bot.dialect.media_hosts)
    media_type = pictures.media_type_of(content)
    if media_type is None:
        raise CallFailed("What the host gave is not a PNG, JPEG, GIF or WebP picture.", code="no_image")
    return {"content": [{"type": "image", "data": base64.b64encode(content).decode(), "mimeType": media_type}]}


async def _list_images(call: BotCall) -> JsonObject:
    files = await asyncio.to_thread(pictures.list_pictures, image_folder_of(call.bot))
    return await page(call, [{"name": each.name, "size": each.size} for each in files], _LISTED)


def _version_of_file(call: BotCall) -> JsonObject:
    """As an argument, it binds the card and the approval to the file as it is now."""
    found = pictures.find_picture(image_folder_of(call.bot), call.arguments["name"])
    if found is None:
        raise Refusal("There is no image of that name. See list_images.", code="no_image")
    if found.size > pictures.LARGEST_SENT:
        raise Refusal(f"That image is larger than {pictures.LARGEST_SENT >> 20} MiB.", code="too_large")
    return {"file_version": found.version}


async def read_image(call: BotCall, most_bytes: int = _SIGNATURE_BYTES) -> bytes:
    """Raises `Refusal` unless it is a picture, and the one that was asked for."""
    name, version = call.arguments["name"], call.arguments["file_version"]
    return await asyncio.to_thread(pictures.read_picture, image_folder_of(call.bot), name, version, most_bytes)


async def _send_image(call: BotCall) -> JsonObject:
    content = await read_image(call, pictures.LARGEST_SENT)
    segments = [segment("image", file=f"base64://{base64.b64encode(content).decode()}")]
    if call.arguments["text"]:
        segments.insert(0, segment("text", text=call.arguments["text"]))
    return await send_segments(call, segments)


LIST_IMAGES = OperationSpec(
    name="list_images",
    tier="read",
    extra="images",
    about="The operator's pictures that send_image can send.",
    summary=lambda words: phrase("List the images that can be sent"),
    run=_list_images,
    arguments=PAGING,
    needs_link=False,
)
SEND_IMAGE = OperationSpec(
    name="send_image",
    tier="write",
    extra="images",
    about="Send one of the operator's pictures to a chat.",
    summary=lambda words: phrase("Send the image {name} to {chat}", name=words.quoted("name"), chat=words.chat),
    run=_send_image,
    bind=_version_of_file,
    arguments={
        "scene_type": ArgumentSpec(choice("group", "private")),
        "scene_id": SCENE_ID,
        "name": ArgumentSpec(FILE_NAME, "From list_images."),
        "text": ArgumentSpec(TEXT, "Sent with it.").optional(""),
    },
)
GET_IMAGE = OperationSpec(
    name="get_image",
    tier="read",
    extra="images",
    about=f"See a picture in a message. {STRANGERS}",
    summary=lambda words: phrase("Read a picture in {message}", message=words.message),
    run=_get_image,
    gives_content=True,
    arguments={**ONE_MESSAGE, "index": ArgumentSpec(integer(0, 999), "Which of its pictures.").optional(0)},
)
IMAGES = (GET_IMAGE, LIST_IMAGES, SEND_IMAGE)
