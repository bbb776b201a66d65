"""Where a bot is, and the token that it wants."""

from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from doorward.config.model import BotConfig
from doorward.errors import ConfigError
from doorward.sources.managed import Services
from doorward.words import phrase


class BotAddress(NamedTuple):
    url: str  # without a token
    token: str


async def find_address(config: BotConfig, services: Services) -> BotAddress:
    """A token written in the URL moves to a header, where no log of the bot's or a proxy's picks it up."""
    url, token = split_token(config.url or "")
    for secret in token, unquote(urlsplit(url).password or ""):
        services.redactor.add_secret(secret, is_token=True)
    if config.token is not None:
        token = await services.secrets.resolve(config.token)
        services.redactor.add_secret(token, is_token=True)
    if not (token.isascii() and token.isprintable()):
        raise ConfigError(
            phrase("The bot's token holds a line break or a character outside ASCII, so no header can carry it.")
        )
    if config.listen and not token:
        raise ConfigError(phrase("A bot that dials in needs a token. Set one with `doorward bot set-token`."))
    return BotAddress(url, token)


def split_token(url: str) -> BotAddress:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ConfigError(phrase("The bot's `url` is not an address. Write one like ws://127.0.0.1:3001.")) from None
    # A "+" in a pasted token is itself, not a space.
    query = dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
    token = query.pop("access_token", "")
    return BotAddress(parts._replace(query=urlencode(query), fragment="").geturl(), token)
