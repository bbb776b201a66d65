"""Telling the operator what to do next. The steps themselves are in `text/setup.py`."""

from collections.abc import Sequence

from doorward.api.client import OperatorApi
from doorward.words import _
from doorward_tui.cli.output import remark
from doorward_tui.text.setup import next_step, setup_step


def welcome(api: OperatorApi) -> None:
    """Said once, by whichever command makes the data folder's first config."""
    status = api.status()
    remark(_("First run: the settings are in {path}.").format(path=api.paths.config))
    if status["secrets"] == "keyring":
        remark(_("Secrets go to the system keyring."))
    else:
        remark(_("No system keyring works here, so client tokens are shown once and other secrets go to 0600 files."))
    remark(setup_step(status, "passphrase").advice)
    remark(setup_step(status, "phone").advice)
    remark()


def name_next_step(api: OperatorApi, *, new_sources: Sequence[str] = ()) -> None:
    """Names the first thing that still keeps a client from making a call, if there is one."""
    step = next_step(api.status(), api.permissions()["clients"], new_sources)
    if step:
        remark(_("Next: {step}").format(step=step))
