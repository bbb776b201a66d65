"""What the command and the console both say of a backup."""

from collections.abc import Mapping
from typing import Any

from doorward.words import _
from doorward_tui.text.wording import listed


def backup_lines(saved: Mapping[str, Any]) -> list[str]:
    """`saved` is what `doorward backup --json` prints."""
    written = _("Wrote {path} ({size:,.1f} MiB). It holds secrets, and is not encrypted.")
    lines = [
        written.format(path=saved["path"], size=saved["bytes"] / 2**20),
        _("Head: {head}").format(head=saved["head"]),
    ]
    if saved["fault"]:
        lines.insert(
            0, _("The record fails its check, so `restore` will refuse this backup. {fault}").format_map(saved)
        )
    sentences = {
        "keyring": _("Left out, since they are in the keyring: {names}"),
        "keyring_tokens": _("Left out, the keyring's copies of these clients' tokens, which work without: {names}"),
        "environment": _("Left out, since they are in the environment: {names}"),
        "secret_files": _("Left out, since they are in files elsewhere: {names}"),
        "sign_ins": _("Left out, the sign-ins of these upstreams; sign in again after a restore: {names}"),
        "other_files": _("Left out, since they are not Doorward's own: {names}"),
    }
    for kind, sentence in sentences.items():
        if saved["left_out"][kind]:
            lines.append(sentence.format(names=listed(saved["left_out"][kind])))
    return lines
