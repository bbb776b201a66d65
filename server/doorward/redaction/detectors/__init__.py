"""The detectors: each finds one sort of secret, address or folder in a text, and says exactly where it is.

They replace nothing and keep no state. A detector is an RE2 pattern that finds candidates and a function that judges
them (`detector.py`). To add one, put it in the module for its sort and in that module's tuple.
"""

from doorward.redaction.detectors.forms import SECRET_DETECTORS
from doorward.redaction.detectors.places import PLACE_DETECTORS

DETECTORS = (*SECRET_DETECTORS, *PLACE_DETECTORS)
