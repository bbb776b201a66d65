"""The Textual console, in which the operator decides calls, changes permissions and reads the record.

It only shows and asks. It holds no authority and stores nothing: the daemon checks and carries out every request.
`app` names the panels and hands them to `screen`, which routes keys and the daemon's news. `panels` and `dialogs` are
built from `toolkit`, and know the screen only as the `Console` protocol.
"""
