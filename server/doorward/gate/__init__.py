"""Decides whether a call may run, runs it once, and puts it on record.

Start at `pipeline.py`, which shows a call's steps in order, and `call.py`, which names its states. `policy/` says what
the config permits, `approval/` keeps the calls that wait for a person, and `execution/` sends what is confirmed.
`gate.py` joins these parts and reacts to changes of permissions.

The gate knows no transport and no source by name. Transports call it with the types in `caller.py`, and sources
implement those in `source.py`.
"""
