"""Where a picture's bytes come from: a platform's media host, or the operator's `image_folder`."""

import asyncio
import os
import re
import ssl
import stat
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx2

from doorward.errors import CallFailed, Refusal

LARGEST_FETCHED = 3840 << 10  # 5 MiB as base64, which is the most that some models take
LARGEST_SENT = 8 << 20
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_FETCH_SECONDS = 20
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


class PictureFile(NamedTuple):
    name: str
    size: int
    modified: float
    version: str  # differs once the file is written to or replaced, even if its old time is put back


def media_type_of(content: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if signature.match(content)), None)


async def fetch_picture(url: str, hosts: Collection[str]) -> bytes:
    """Raises `CallFailed`, whose text never holds the URL: that has a key to every picture."""
    try:
        address = urlsplit(url)
    except ValueError:
        address = urlsplit("")
    if address.netloc not in hosts:
        raise CallFailed(
            "That picture is not on one of the platform's own hosts, so it is not fetched.", code="no_image"
        )
    # Bots give some addresses as http, and these hosts serve the same over https.
    secure_url = address._replace(scheme="https").geturl()
    certificates = await asyncio.to_thread(_trusted_certificates)
    try:
        async with (
            asyncio.timeout(_FETCH_SECONDS),
            httpx2.AsyncClient(verify=certificates, timeout=None, follow_redirects=False) as client,
            client.stream("GET", secure_url, headers={"Accept-Encoding": "identity"}) as response,
        ):
            return await _read_body(response)
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise CallFailed(f"The picture could not be fetched ({type(error).__name__}).", code="no_image") from None


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _read_body(response: httpx2.Response) -> bytes:
    if response.status_code != httpx2.codes.OK:
        raise CallFailed(
            f"The picture's host answered HTTP {response.status_code}. It may have expired.", code="no_image"
        )
    content = bytearray()
    async for chunk in response.aiter_raw():
        content += chunk
        if len(content) > LARGEST_FETCHED:
            raise CallFailed(f"The picture is larger than {LARGEST_FETCHED >> 10:,} KiB.", code="too_large")
    return bytes(content)


def folder_in(data_folder: Path, image_folder: str) -> Path:
    return data_folder / os.path.expanduser(image_folder)  # noqa: PTH111  # pathlib raises on an unknown ~user


def find_picture(folder: Path, name: str) -> PictureFile | None:
    """None unless it is a plain file with a picture's suffix. A link could lead out of the folder."""
    if not name.lower().endswith(SUFFIXES) or name.startswith("."):
        return None
    try:
        status = (folder / name).lstat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return PictureFile(name, status.st_size, status.st_mtime, _version_of(status))


def list_pictures(folder: Path) -> list[PictureFile]:
    try:
        names = sorted(entry.name for entry in folder.iterdir() if entry.name.isprintable())
    except OSError as error:
        raise CallFailed(f"The operator's image folder cannot be read: {error.strerror}.", code="no_image") from None
    found = (find_picture(folder, name) for name in names)
    return [each for each in found if each is not None and each.size <= LARGEST_SENT]


def read_picture(folder: Path, name: str, version: str, most_bytes: int = LARGEST_SENT) -> bytes:
    """Raises `Refusal` unless it is a picture, and still that version."""
    try:
        with os.fdopen(os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(most_bytes)
            version_read = _version_of(os.fstat(file.fileno()))
    except OSError as error:
        raise Refusal(f"The image {name} cannot be read: {error.strerror}.", code="no_image") from None
    if version_read != version:
        raise Refusal(f"Not sent: the image {name} has changed since it was asked for.", code="tool_changed")
    if media_type_of(content) is None:
        raise Refusal(f"{name} is not a PNG, JPEG, GIF or WebP picture.", code="no_image")
    return content


def _version_of(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_ctime_ns}"
