"""How an upstream is started or reached, and which parts of that are secret."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import join
from urllib.parse import unquote

import httpx2

from doorward.config.model import Secret, UpstreamConfig
from doorward.errors import ConfigError
from doorward.redaction import RedactionStyle, Redactor, is_sensitive
from doorward.redaction.marks import REDACTED
from doorward.redaction.scanner import well_formed
from doorward.sources.managed import Services
from doorward.sources.upstream.tools.definitions import digest_of
from doorward.words import phrase

_INHERITED_VARIABLES = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER")
# Without these, `npx` and `uvx` cannot install a server behind a company's proxy or from a mirror.
_NETWORK_VARIABLE = re.compile(
    r"(?i)(?:https?|all|no)_proxy|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|NODE_USE_(?:ENV_PROXY|SYSTEM_CA)|npm_config_(?:registry|cafile|(?:https_|no)?proxy)"
    r"|PIP_(?:CERT|INDEX_URL)|UV_(?:NATIVE_TLS|SYSTEM_CERTS|INDEX_URL|DEFAULT_INDEX)"
)
# Names such as `key`, `--auth` and `GITHUB_PAT` mean a secret in a launch, though not in a result. `is_sensitive`
# already judges those like `NAME_KEY`.
_LAUNCH_SECRET_NAME = re.compile(r"(?i)(?:^|[_-])(?!(?-i:(?<=_)KEY))(?:key|pat|auth)\Z")
_NO_SECRET = re.compile(r"(?i)true|false|yes|no|on|off|none|\d?|\$\{?\w+\}?|--.*")
_PAIR = re.compile(r"""(?<![\w.-])(?=([\w.-]+)=["']?([^\s&;"']+))""")
_TOKEN_AS_USER = re.compile(r"https?://([^\s/:@]{16,})@")
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token) +")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True, repr=False)
class StdioLaunch:
    argv: list[str]
    env: dict[str, str]
    cwd: str


@dataclass(frozen=True, repr=False)
class HttpLaunch:
    url: str
    headers: dict[str, str]
    auth: httpx2.Auth | None = None


async def resolve(config: UpstreamConfig, services: Services) -> StdioLaunch | HttpLaunch:
    """Raises a `DoorwardError` that says what is missing."""
    values = {}
    for name, value in (config.headers if config.url else config.env).items():
        if isinstance(value, str) and not holds_secret(name, value, services.redactor):
            values[name] = value
        else:
            values[name] = await services.secrets.resolve(value)
            _register_setting(name, values[name], services.redactor)
    if config.url:
        for name, value in values.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ConfigError(
                    phrase("The header {name} has a character that HTTP does not allow. Correct it.", name=name)
                )
        return HttpLaunch(config.url, {name: value.strip() for name, value in values.items()})
    folder = _working_folder(config, services.paths.root)
    if not folder.is_dir():
        raise ConfigError(phrase("Its working folder {folder} does not exist. Correct `cwd`.", folder=config.cwd or ""))
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    for name, value in os.environ.items():
        if _NETWORK_VARIABLE.fullmatch(name) and name.lower() not in map(str.lower, values):
            _register_setting(name, value, services.redactor)  # a proxy's address may hold a password
            inherited[name] = value
    args = [each if isinstance(each, str) else await services.secrets.resolve(each) for each in config.args]
    _register_arguments(args, services.redactor)
    return StdioLaunch([_expand(config.command or ""), *args], inherited | values, str(folder))


def root_folders(config: UpstreamConfig, root: Path) -> list[Path]:
    return [Path(os.path.normpath(root / _expand(text))) for text in config.roots]


def secret_arguments(args: Sequence[str], redactor: Redactor) -> list[int]:
    """The position of each that holds a secret, by its form or by the option before it."""
    return [index for index in range(len(args)) if _secrets_at(args, index, redactor)]


def holds_secret(name: str, value: str, redactor: Redactor) -> bool:
    """Whether a variable or header is sensitive, by its name or by its form."""
    return any(_secrets_of(name, value, redactor))


def register_secrets(config: UpstreamConfig, redactor: Redactor) -> None:
    """Makes those that stand in the config known, before anything can print them."""
    _register_arguments([config.url or "", *(each if isinstance(each, str) else "" for each in config.args)], redactor)
    for name, setting in (*config.env.items(), *config.headers.items()):
        if isinstance(setting, str):
            _register_setting(name, setting, redactor)


def launch_digest(config: UpstreamConfig) -> str:
    """A rotated token leaves it alone, unless the token is part of the command or URL."""
    env, headers = (
        {name: _shown(name, value) for name, value in settings.items()} for settings in (config.env, config.headers)
    )
    args = [each if isinstance(each, str) else each.model_dump(exclude_none=True) for each in config.args]
    parts: list[object] = [config.command, args, config.cwd, config.url, env, headers]
    if config.roots:
        parts.append(list(config.roots))
    return digest_of(parts)


def launch_text(config: UpstreamConfig, redactor: Redactor) -> str:
    lines = [config.url or join([config.command or "", *(_shown("", each) for each in config.args)])]
    lines += [f"root {folder}" for folder in config.roots]
    if config.cwd:
        lines.append(f"cwd {config.cwd}")
    lines = [_without_secrets(line, redactor) for line in lines]
    for form, settings in ("env {}={}", config.env), ("header {}: {}", config.headers):
        for name, value in sorted(settings.items()):
            shown = _shown(name, value)
            line = form.format(name, shown)
            lines.append(_without_secrets(line, redactor) if shown == value else line)
    return "\n".join(lines)


def result_style(config: UpstreamConfig, root: Path) -> RedactionStyle:
    """Folders that the operator gave it stay whole, under their given and their real names."""
    base = _working_folder(config, root)
    args = [each for each in config.args if isinstance(each, str)]
    given = (argument.partition("=")[2] if argument.startswith("-") else argument for argument in args)
    folders = [base / _expand(text) for text in given if text]
    folders = [folder for folder in folders if os.path.isdir(folder)]  # noqa: PTH112 - is_dir raises for a long name
    folders += [root / _expand(text) for text in (*config.show_paths, *config.roots)]
    spellings = (spell(folder) for folder in folders for spell in (os.path.normpath, os.path.realpath))
    return RedactionStyle(secrets_only=config.redact == "code", show_paths=tuple(dict.fromkeys(spellings)))


def server_folders(config: UpstreamConfig, root: Path) -> tuple[str, ...]:
    """Those from which it may count a relative path: the ones that it was given, and the one that it runs in."""
    given = result_style(config, root).show_paths
    if config.command and (config.cwd or not given):
        return (*given, os.path.normpath(_working_folder(config, root)))
    return given


def _without_secrets(text: str, redactor: Redactor) -> str:
    """Paths and addresses stay, since the operator has to judge them."""
    text, parts, done = well_formed(text), [], 0
    for start, end in redactor.secret_spans(text):
        parts += [text[done:start], REDACTED]
        done = end
    return "".join(parts) + text[done:]


def _working_folder(config: UpstreamConfig, root: Path) -> Path:
    return root / _expand(config.cwd or "")


def _expand(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises for an unknown user


def _shown(name: str, value: Secret) -> str:
    if isinstance(value, str):
        return "(a secret)" if _is_named_secret(name, value) else value
    ((place, entry),) = value.model_dump(exclude_none=True).items()
    return f"(from {place} {entry})"


def _is_named_secret(name: str, value: str) -> bool:
    return bool(is_sensitive(name) or _LAUNCH_SECRET_NAME.search(name)) and not _NO_SECRET.fullmatch(value.strip())


def _register_arguments(args: Sequence[str], redactor: Redactor) -> None:
    for index, argument in enumerate(args):
        _register(_secrets_at(args, index, redactor), argument, redactor)


def _secrets_at(args: Sequence[str], index: int, redactor: Redactor) -> list[str]:
    found = list(_secrets_in(args[index], redactor))
    if index and args[index - 1].startswith("-") and "=" not in args[index - 1]:
        found += _secrets_of(args[index - 1].lstrip("-"), args[index], redactor)
    return found


def _register_setting(name: str, value: str, redactor: Redactor) -> None:
    _register(_secrets_of(name, value, redactor), value, redactor)


def _register(secrets: list[str], found_in: str, redactor: Redactor) -> None:
    for secret in secrets:
        # A password that repeats its user or scheme is an ordinary word anywhere else.
        if f"://{secret}:{secret}@" not in found_in and f"{secret}://" not in found_in:
            redactor.add_secret(secret)


def _secrets_of(name: str, value: str, redactor: Redactor) -> list[str]:
    # `--no-auth /srv/docs` and `SSH_KEY=~/.ssh/id` hold no secret. If taken for one, calls naming it are refused.
    is_path = value.startswith(("/", "~/")) and os.path.lexists(_expand(value))
    if _is_named_secret(name, value) and not is_path and not name.startswith("no-"):
        return [_SCHEME.sub("", value)]
    return list(_secrets_in(value, redactor))


def _secrets_in(text: str, redactor: Redactor) -> Iterator[str]:
    found = [value for name, value in _PAIR.findall(text) if _is_named_secret(name, value)]
    found += _TOKEN_AS_USER.findall(text)
    for start, end in redactor.secret_spans(text):
        # A connection string's host is masked there, but as a secret "localhost" would be masked everywhere.
        if not text.endswith(("@", "://"), 0, start) and not _NO_SECRET.fullmatch(text[start:end]):
            found.append(_SCHEME.sub("", text[start:end]))
    for secret in found:
        yield from {secret, unquote(secret)}
