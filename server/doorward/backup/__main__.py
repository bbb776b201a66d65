"""`python -m doorward.backup FILE` prints the result as JSON. The console runs it, so that its keys stay quick."""

import json
import sys
from pathlib import Path

from doorward.backup.saving import save_backup, yield_to_calls
from doorward.errors import DoorwardError
from doorward.paths import Paths
from doorward.words import language_of_environment, translate

try:
    yield_to_calls()
    print(json.dumps(save_backup(Paths(), Path(sys.argv[1]).resolve())))
except DoorwardError as error:
    sys.exit(translate(error.message, language_of_environment()))
