"""Client tokens, the secrets of sources, and the system keyring."""

from doorward.credentials.keyring import Keyring
from doorward.credentials.secrets import Secrets
from doorward.credentials.tokens import Token, TokenStore

__all__ = ["Keyring", "Secrets", "Token", "TokenStore"]
