"""Starts each app without a screen, on the scripted model and with the configuration that Doorward printed.

What is added to that configuration only picks the model and turns off telemetry and updates.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.interop.apps.scripted_model import PROMPT

PROGRAMS = Path(__file__).parents[3] / ".tools/apps/node_modules/.bin"
DUMMY_KEY = "not-a-real-key"
_LONGEST_RUN_SECONDS = 600


class AppHome:
    """A fresh home folder, and an environment with nothing of this user's."""

    def __init__(self, folder):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "Run this with scripts/interop --apps, which cuts the apps off from the network."
        self.folder = folder
        self.log = folder / "app.log"
        (folder / "project").mkdir(parents=True)
        path = [PROGRAMS, Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
        self.env = {
            "HOME": str(folder),
            "PATH": os.pathsep.join(map(str, path)),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
        }

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, *command):
        """Gives the exit status. Whatever the app leaves behind in its process group is ended."""
        with self.log.open("a") as log:
            process = subprocess.Popen(
                command,
                env=self.env,
                cwd=self.folder / "project",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            return process.wait(_LONGEST_RUN_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run_claude(home, snippet, model_url):
    home.env |= {
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BASE_URL": model_url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "ENABLE_TOOL_SEARCH": "false",  # or the model would have to search for each tool first
    }
    assert home.run(*shlex.split(snippet["text"])) == 0
    advised_option = re.search(r"`(--allowedTools .+?)`", snippet["note"])[1]
    return home.run("claude", "--print", PROMPT, "--permission-mode", "default", *advised_option.split())


def run_codex(home, snippet, model_url):
    home.env["SCRIPTED_KEY"] = DUMMY_KEY
    settings = [
        'model = "scripted"',  # its own models call tools from JavaScript
        'model_provider = "scripted"',
        f'model_providers.scripted = {{ name = "scripted", base_url = "{model_url}", env_key = "SCRIPTED_KEY" }}',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
    ]
    home.write(".codex/config.toml", "\n".join([*settings, snippet["text"]]))
    return home.run("codex", "exec", "--skip-git-repo-check", PROMPT)


def run_gemini(home, snippet, model_url):
    home.env |= {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": model_url, "GEMINI_CLI_NO_RELAUNCH": "1"}
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    }
    home.write(".gemini/settings.json", settings | json.loads(snippet["text"]))
    return home.run("gemini", "--model", "gemini-2.5-pro", "--prompt", PROMPT)


def run_opencode(home, snippet, model_url):
    home.env |= {f"OPENCODE_DISABLE_{part}": "1" for part in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": model_url, "apiKey": DUMMY_KEY},
        "models": {"model": {}},
    }
    settings = {"provider": {"scripted": provider}, "model": "scripted/model", "share": "disabled"}
    home.write(".config/opencode/opencode.json", settings | json.loads(snippet["text"]))
    return home.run("opencode", "run", PROMPT)


def run_cline(home, snippet, model_url):
    home.env |= {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_SESSION_BACKEND_MODE": "local"}
    home.write(".cline/data/settings/global-settings.json", {"autoUpdateEnabled": False, "telemetryOptOut": True})
    home.write(".cline/data/settings/cline_mcp_settings.json", snippet["text"])
    assert home.run("cline", "auth", "-p", "openai-compatible", "-b", model_url, "-k", DUMMY_KEY, "-m", "scripted") == 0
    return home.run("cline", PROMPT)


LAUNCHERS = {
    "claude": run_claude,
    "codex": run_codex,
    "gemini": run_gemini,
    "opencode": run_opencode,
    "cline": run_cline,
}
