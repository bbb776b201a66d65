"""Signing out where the tokens cannot be deleted. tests/interop has the sign-in itself."""

import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from doorward.config.model import UpstreamConfig
from doorward.errors import StorageError
from doorward.paths import Paths
from doorward.redaction import Redactor
from doorward.sources.upstream.connection.sign_in import UpstreamSignIn


def started(folder):
    services = SimpleNamespace(paths=Paths(folder), redactor=Redactor())
    return UpstreamSignIn("up", UpstreamConfig(url="http://127.0.0.1:1/mcp"), services)


@pytest.fixture
def tokens(tmp_path):
    folder = Paths(tmp_path).secrets / "upstream.up.oauth"
    folder.mkdir(mode=0o700, parents=True)
    (folder / "tokens").touch()
    return folder


def make_read_only(patch, folder):
    """File modes would not stop root."""
    real_open = os.open

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    def open_to_read(path, flags, *more, **named):
        if flags & os.O_CREAT and Path(path).is_relative_to(folder):
            refuse()
        return real_open(path, flags, *more, **named)

    patch.setattr("shutil.rmtree", refuse)
    patch.setattr(os, "open", open_to_read)


@pytest.mark.anyio
async def test_a_sign_out_in_a_read_only_folder_outlives_a_restart(tmp_path, tokens, monkeypatch):
    sign_in = started(tmp_path)
    assert sign_in.auth()
    with monkeypatch.context() as patch:
        make_read_only(patch, tmp_path)
        sign_in.forget()
        assert sign_in.auth() is None and started(tmp_path).auth() is None and tokens.exists()
        with pytest.raises(StorageError, match="Read-only"):
            await sign_in.start()
        assert sign_in.auth() is None
    assert started(tmp_path).auth() is None and not tokens.exists()

    tokens.mkdir(mode=0o700)  # as a new sign-in does
    assert started(tmp_path).auth()


def test_a_sign_out_that_can_be_kept_nowhere_is_in_force_and_says_so(tmp_path, tokens, monkeypatch):
    sign_in = started(tmp_path)
    with monkeypatch.context() as patch:
        make_read_only(patch, "/")
        with pytest.raises(StorageError, match="until Doorward restarts"):
            sign_in.forget()
    assert sign_in.auth() is None
