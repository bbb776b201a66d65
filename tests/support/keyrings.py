"""A real Secret Service of a test's own."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def secret_service(folder):
    """The environment of a private bus with an unlocked gnome-keyring, and the process that holds it open."""
    if not (shutil.which("dbus-run-session") and shutil.which("gnome-keyring-daemon")):
        pytest.skip("needs dbus and gnome-keyring")
    (runtime := folder / "run").mkdir(mode=0o700)
    env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(folder), "XDG_RUNTIME_DIR": str(runtime)}
    unlock = "printf pass | gnome-keyring-daemon --unlock --components=secrets >/dev/null"
    script = f"{unlock}; echo $DBUS_SESSION_BUS_ADDRESS; cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["dbus-run-session", "--", "sh", "-c", script], env=env, text=True, **pipes) as session:
        yield {**env, "DBUS_SESSION_BUS_ADDRESS": session.stdout.readline().strip()}, session
