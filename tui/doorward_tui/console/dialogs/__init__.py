"""Tasks that open over the panels, such as adding a client or denying a call.

Most are one coroutine that asks with the toolkit's dialogs, calls the daemon and says what happened. If the operator
backs out, `DialogDismissed` ends it. None knows which panel started it.
"""
