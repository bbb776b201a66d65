"""The peers, each pinned and in its own environment under .tools/."""

import subprocess
import sys
from pathlib import Path

PEERS = {"fastmcp": "4.2.12", "mcp-proxy": "0.13.0"}
_SPEED_UPS = ["uvloop==0.24.0", "httptools==0.9.0"]  # Doorward runs on these, so its peers get them too
_TOOLS = Path(__file__).parents[3] / ".tools"


def installed(peer):
    """The folder of the peer's programs, `python` among them."""
    home, wanted = _TOOLS / peer, [f"{peer}=={PEERS[peer]}", *_SPEED_UPS]
    stamp = home / "installed"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        print(f"Installing {wanted[0]} into {home} ...", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *wanted], check=True)
        stamp.write_text("\n".join(wanted))
    return home / "bin"
