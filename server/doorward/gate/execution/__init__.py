"""Runs confirmed calls, each at most once.

The executor starts a call, after checking it again if it has waited for a person. The sender then waits for its turn,
records it, sends it and records the outcome. Nothing here decides whether a call may run.
"""
