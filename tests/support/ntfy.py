"""The real ntfy server, on loopback. Tests that need it are skipped where it is not installed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support.ports import free_port
from tests.support.waiting import wait_until

_INSTALLED_BY_CI = Path(__file__).parents[2] / ".tools" / "ntfy" / "bin"


class NtfyServer:
    """`with NtfyServer(folder, *options_of_ntfy_serve) as ntfy`. It also does what the phone app does."""

    def __init__(self, folder, *options):
        program = shutil.which("ntfy", path=f"{_INSTALLED_BY_CI}{os.pathsep}{os.environ['PATH']}")
        if program is None:
            pytest.skip("ntfy is not installed")
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        config = folder / "ntfy.yml"  # so that the host's own is never read
        config.write_text(f"cache-file: {folder / 'cache.db'}\nvisitor-request-limit-burst: 100000\n")
        self._command = [program, "serve", "--config", config, "--listen-http", address, *options]
        self._http = httpx.Client(trust_env=False, verify=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._http.close()

    def start(self):
        self._process = subprocess.Popen(self._command, env={}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def messages(self, topic_url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        answer = self._http.get(f"{topic_url}/json", params={"poll": 1}, headers=headers).raise_for_status()
        return [json.loads(line) for line in answer.content.splitlines()]

    def press(self, message, label):
        (button,) = (action for action in message["actions"] if action["label"] == label)
        self._http.post(button["url"], content=button["body"], headers=button.get("headers")).raise_for_status()

    def _answers(self):
        assert self._process.poll() is None, "ntfy ended"
        try:
            return self._http.get(f"{self.url}/v1/health").is_success
        except httpx.TransportError:
            return False
