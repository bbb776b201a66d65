"""Where credentials are kept: the hashes of clients' tokens, the secrets of sources, and the system keyring.

This package stores and finds them. The gate decides whom a token lets in, and `doorward.control` keeps the operator's
passphrase.
"""

from doorward.credentials.keyring import Keyring
from doorward.credentials.secrets import Secrets
from doorward.credentials.tokens import Token, TokenStore

__all__ = ["Keyring", "Secrets", "Token", "TokenStore"]
