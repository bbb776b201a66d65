"""The config defaults that the commands and the console need as well. They cannot load the pydantic model."""

from typing import Final

# [server]
ENABLED: Final = False
PORT: Final = 0  # picks a free one
SECRETS: Final = "none"

# [policy]
READ_ONLY: Final = True
ALLOW_DANGEROUS: Final = False

# [bots.NAME]
PROTOCOL: Final = 11
PLATFORM: Final = "qq"

# [clients.NAME]
CONFIRM: Final = "operator"

# Not in the config: how far back the console looks for what a client uses.
USE_SECONDS: Final = 7 * 86400
