"""The detectors: each finds one sort of secret, address or folder in a text, and says exactly where it is.

They replace nothing and keep no state. A detector is an RE2 trigger that finds candidates and a function that judges
them (`detector.py`). To add one, put it in the tuple at the end of the module for its sort, and a sample in
`tests/bench/support/secret_corpus.py`. `names`, `literals`, `code`, `values` and `extents` hold the judgements that
detectors share: which names are sensitive, which values are stand-ins or expressions, and where a value ends.
"""

from doorward.redaction.detectors.commands import COMMAND_DETECTORS
from doorward.redaction.detectors.connections import CONNECTION_DETECTORS
from doorward.redaction.detectors.encoded import ENCODED_DETECTORS
from doorward.redaction.detectors.entries import ENTRY_DETECTORS
from doorward.redaction.detectors.held import TOKEN_DETECTORS
from doorward.redaction.detectors.hints import HINT_DETECTORS
from doorward.redaction.detectors.keys import KEY_DETECTORS
from doorward.redaction.detectors.pairs import PAIR_DETECTORS
from doorward.redaction.detectors.places import PLACE_DETECTORS
from doorward.redaction.detectors.tables import TABLE_DETECTORS

DETECTORS = (
    *TOKEN_DETECTORS,
    *KEY_DETECTORS,
    *CONNECTION_DETECTORS,
    *PAIR_DETECTORS,
    *ENTRY_DETECTORS,
    *COMMAND_DETECTORS,
    *HINT_DETECTORS,
    *TABLE_DETECTORS,
    *ENCODED_DETECTORS,
    *PLACE_DETECTORS,
)
