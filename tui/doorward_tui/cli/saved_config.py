"""A look at config.toml without a daemon, for what is not worth starting one."""

import tomllib

from doorward.api.messages import JsonObject
from doorward.errors import ConfigError
from doorward.paths import Paths
from doorward.words import _


def saved_table(paths: Paths, name: str) -> JsonObject:
    """Unchecked, and empty where the file or the table is missing."""
    try:
        table = tomllib.loads(paths.config.read_text("utf-8-sig")).get(name)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(_("Cannot read {path}: {cause}.").format(path=paths.config, cause=error)) from None
    return table if isinstance(table, dict) else {}
