"""One keyring request, as a script: a locked or frozen keyring hangs its caller, and only a process can be killed."""

import json
import signal
import sys

import keyring

SERVICE = "doorward"
_LONGEST_LIFE_SECONDS = 30  # in case the daemon is killed while this hangs


def serve(verb: str, entry: str, value: str) -> str | None:
    chosen = keyring.get_keyring()
    backend = next(iter(getattr(chosen, "backends", ())), chosen)
    # keyrings.alt keeps secrets in a plain or self-keyed file, which is no better than having none.
    if type(backend).__module__.startswith(("keyrings.alt", "keyring.backends.fail", "keyring.backends.null")):
        raise RuntimeError("this host has no system keyring")
    if verb == "delete":
        backend.delete_password(SERVICE, entry)
        return None
    if verb in ("set", "probe"):
        backend.set_password(SERVICE, entry, value)
    found = backend.get_password(SERVICE, entry)
    if verb != "get" and found != value:
        raise RuntimeError("it did not keep what was written")
    if verb == "probe":
        backend.delete_password(SERVICE, entry)
    return found


if __name__ == "__main__":
    signal.alarm(_LONGEST_LIFE_SECONDS)
    try:
        print(json.dumps({"value": serve(*json.load(sys.stdin))}))
    except Exception as error:
        print(json.dumps({"fault": str(error).rstrip(".") or type(error).__name__}))
