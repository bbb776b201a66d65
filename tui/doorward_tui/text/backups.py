"""What the command and the console both say of a backup."""

from collections.abc import Iterator, Mapping
from typing import Any

from doorward.words import _, translate
from doorward_tui.text.wording import listed


def backup_lines(saved: Mapping[str, Any]) -> list[str]:
    """`saved` is what `doorward backup --json` prints."""
    written = _("Wrote {path} ({size:,.1f} MiB). It holds secrets, and is not encrypted.")
    lines = [
        written.format(path=saved["path"], size=saved["bytes"] / 2**20),
        _("Head: {head}").format(head=saved["head"]),
    ]
    if saved["fault"]:
        warning = _("The record fails its check, so `restore` will refuse this backup. {fault}")
        lines.insert(0, warning.format(fault=translate(saved["fault"])))
    return [*lines, *_left_out_lines({kind: listed(names) for kind, names in saved["left_out"].items()})]


def _left_out_lines(names: Mapping[str, str]) -> Iterator[str]:
    if names["keyring"]:
        yield _("Left out, since they are in the keyring: {names}").format(names=names["keyring"])
    if names["keyring_tokens"]:
        yield _("Left out, the keyring's copies of these clients' tokens, which work without: {names}").format(
            names=names["keyring_tokens"]
        )
    if names["environment"]:
        yield _("Left out, since they are in the environment: {names}").format(names=names["environment"])
    if names["secret_files"]:
        yield _("Left out, since they are in files elsewhere: {names}").format(names=names["secret_files"])
    if names["sign_ins"]:
        yield _("Left out, the sign-ins of these upstreams; sign in again after a restore: {names}").format(
            names=names["sign_ins"]
        )
    if names["other_files"]:
        yield _("Left out, since they are not Doorward's own: {names}").format(names=names["other_files"])
