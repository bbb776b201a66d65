"""OAuth to a hosted upstream, from a host with no browser.

The operator opens an address on any device. That browser ends at a loopback address where nothing listens, and the
operator pastes it back. The SDK does discovery, PKCE and refresh, and refuses private addresses that a server names.

The SDK's `oauth` takes 8 MB, and is loaded when one of its names is first used. So only a sign-in may use them.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeGuard
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp.client import oauth

from doorward.api.messages import SignInRequest
from doorward.config.model import UpstreamConfig
from doorward.errors import DoorwardError, InvalidInput, StorageError, cause_of
from doorward.paths import Paths
from doorward.redaction import Redactor
from doorward.sources.managed import Services
from doorward.sources.upstream.connection.network import RoutedTransport
from doorward.stored import ReservedFile
from doorward.words import phrase

# The path differs by issuer, so that one authorization server cannot have a code sent to another.
_REDIRECT = "http://127.0.0.1:33419/doorward/{issuer_hash}"
_USER = "operator"
_LONGEST_SHOWN = 8000


class UpstreamSignIn:
    def __init__(self, name: str, config: UpstreamConfig, services: Services) -> None:
        self.challenge: oauth.Challenge | None = None  # the server's latest, which may ask for more scopes
        self._name = name
        self._config = config
        self._services = services
        self._folder = _token_folder(services.paths, name)
        self._auth: oauth.UserAuth | None = None
        self._store = _OAuthTokenStore(self._folder, services.redactor)
        self._store.is_signed_out = True  # and it stays so if an earlier sign-out cannot be finished, or ruled out
        with suppress(StorageError):
            _finish_sign_out(services.paths, name)
            self._store.is_signed_out = False

    def auth(self) -> oauth.UserAuth | None:
        """None if the operator has never begun to sign in. It is the same object until the next sign-in."""
        if self._auth is None and self._store.is_open and self._is_possible:
            self._auth = self._new_auth()
        return self._auth

    async def start(self) -> SignInRequest:
        if not self._is_possible:
            raise InvalidInput(phrase("Signing in is for an upstream with a `url` and no Authorization header."))
        if self._store.is_signed_out:
            _delete_tokens(self._services.paths, self._name)
            _finish_sign_out(self._services.paths, self._name)
            self._store.is_signed_out = False
        self._services.paths.secrets.mkdir(mode=0o700, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        auth = self.auth()
        assert auth
        with _explained(self._name, self._services.redactor):
            found = await auth.discover()
            request = await auth.start_authorization(self.challenge, session_id=_USER)
        issuer = found.authorization_server.issuer
        if len(request.url) + len(issuer) > _LONGEST_SHOWN:
            raise DoorwardError(phrase("The sign-in address of {name} is too long to be shown.", name=self._name))
        scopes = " ".join(parse_qs(urlsplit(request.url).query).get("scope", ())).split()
        return {"name": self._name, "issuer": issuer, "scopes": scopes, "url": request.url}

    async def finish(self, pasted: str) -> oauth.Tokens:
        address = "".join(pasted.split()).strip("\"'<>")  # a terminal may have wrapped it
        if "://" not in address.partition("?")[0]:  # some browsers hide the scheme
            address = f"http://{address}"
        auth = self.auth()
        if auth is None or not address.startswith(_REDIRECT.partition("{")[0]) or "state=" not in address:
            raise InvalidInput(
                phrase(
                    "That is not the address at which the browser ended. It begins with {start}.",
                    start=_REDIRECT.partition("{")[0],
                )
            )
        with _explained(self._name, self._services.redactor):
            await auth.finish_authorization(address, session_id=_USER)
            tokens = await auth.get_tokens()
        if tokens is None:
            raise DoorwardError(phrase("That address has been used. Sign in again."), code="sign_in_failed")
        self.challenge = None
        self._auth = None  # a new object makes the supervisor connect again
        return tokens

    def forget(self) -> None:
        """In force at once, even if it raises."""
        self._store.is_signed_out = True
        self._store.tokens.clear()
        self._auth = None
        try:
            forget_tokens(self._services.paths, self._name)
        except StorageError as error:
            message = phrase(
                "You are signed out of {name} only until Doorward restarts. {cause}",
                name=self._name,
                cause=error.message,
            )
            raise StorageError(message) from error

    @property
    def _is_possible(self) -> bool:
        return bool(self._config.url) and "authorization" not in map(str.lower, self._config.headers)

    def _new_auth(self) -> oauth.UserAuth:
        app = oauth.OAuthApp(
            "Doorward",
            store=self._store,
            redirect_uri=_REDIRECT,
            server_settings=self._settings,
            http_client_factory=lambda: httpx2.AsyncClient(transport=RoutedTransport()),
        )
        return app.auth(self._config.url or "", user_id=_USER)

    async def _settings(self, _: oauth.AuthContext) -> oauth.ServerSettings:
        config, client = self._config, None
        if config.oauth_client_id and config.oauth_issuer:
            secret = None
            if config.oauth_client_secret:
                secret = await self._services.secrets.resolve(config.oauth_client_secret)
            client = oauth.RegisteredClient(
                issuer=config.oauth_issuer, client_id=config.oauth_client_id, client_secret=secret
            )
        return oauth.ServerSettings(client=client, issuer=config.oauth_issuer, scopes=config.oauth_scopes or None)


class _OAuthTokenStore:
    """The SDK's owner-only file. Tokens also stay in memory, since every request asks for them, and are masked."""

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder = folder
        self._redactor = redactor
        self.tokens: dict[str, str | None] = {}
        self.is_signed_out = False

    @property
    def is_open(self) -> bool:
        return not self.is_signed_out and self._folder.exists()

    @cached_property
    def _file(self) -> oauth.FileOAuthStore:
        return oauth.FileOAuthStore(self._folder, encryption_key=None)

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self._file.get(key)
        if str(key) not in self.tokens:
            if not self.is_open:  # the SDK's store would make its folder again
                return None
            value = await self._file.get(key)
            self._mask(value)
            self.tokens.setdefault(str(key), value)  # a write that came meanwhile is newer
        return self.tokens[str(key)]

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if not self.is_open:  # a refresh that ends after a sign-out must not undo it
            raise FileNotFoundError(self._folder)
        was_stored = await self._file.compare_and_set(key, expected, value, ttl)
        if key.kind == "tokens" and was_stored:
            self._mask(value)
            self.tokens[str(key)] = value
        elif key.kind == "tokens":
            self.tokens.pop(str(key), None)
        return was_stored

    def _mask(self, stored: str | None) -> None:
        tokens = stored and oauth.StoredTokens.model_validate_json(stored).tokens
        if tokens:
            for secret in tokens.access_token, tokens.refresh_token, tokens.client and tokens.client.client_secret:
                self._redactor.add_secret(secret or "", is_token=True)


def is_oauth_error(error: BaseException | None) -> bool:
    """Does not load `oauth`: while it is not loaded, none of its errors can have been raised."""
    return "OAuthError" in vars(oauth) and isinstance(error, oauth.OAuthError)


def asks_for_sign_in(error: BaseException | None) -> TypeGuard[oauth.AuthorizationRequiredError]:
    return is_oauth_error(error) and isinstance(error, oauth.AuthorizationRequiredError)


def forget_tokens(paths: Paths, upstream: str) -> None:
    """If they cannot be deleted, as in a read-only folder, the sign-out is kept until they can."""
    try:
        _delete_tokens(paths, upstream)
    except StorageError:
        file = _ended_sign_ins(paths)
        file.write((file.read() or set()) | {upstream})


def _finish_sign_out(paths: Paths, upstream: str) -> None:
    """Raises `StorageError` while a kept sign-out still cannot be carried out."""
    file = _ended_sign_ins(paths)
    ended = file.read() or set()
    if upstream in ended:
        _delete_tokens(paths, upstream)
        file.write(ended - {upstream})


def _delete_tokens(paths: Paths, upstream: str) -> None:
    folder = _token_folder(paths, upstream)
    try:
        if folder.exists():
            shutil.rmtree(folder)
    except OSError as error:
        raise StorageError(phrase("Cannot remove {path}: {cause}.", path=str(folder), cause=cause_of(error))) from error


def _ended_sign_ins(paths: Paths) -> ReservedFile[set[str]]:
    return ReservedFile(paths.root / "ended-sign-ins", set[str])


def _token_folder(paths: Paths, upstream: str) -> Path:
    return paths.secrets / f"upstream.{upstream}.oauth"


@contextmanager
def _explained(upstream: str, redactor: Redactor) -> Iterator[None]:
    try:
        yield
    except oauth.PreRegistrationRequiredError as error:
        message = phrase(
            "{issuer} does not let a client register itself. Register one there with the redirect address {redirect}, "
            "then set `oauth_issuer`, `oauth_client_id` and any `oauth_client_secret` in [upstreams.{name}].",
            issuer=error.issuer,
            redirect=error.redirect_uri,
            name=upstream,
        )
        raise DoorwardError(message, code="sign_in_failed") from None
    except oauth.OAuthError as error:
        cause = error.__cause__.message if isinstance(error.__cause__, DoorwardError) else str(error).rstrip(".")
        message = phrase("Signing in to {name} failed: {cause}.", name=upstream, cause=cause)
        raise DoorwardError(redactor.text(message), code="sign_in_failed") from None
