"""Calls that wait for a person, and what a person decides about them.

A `PendingCall` is the plain data of such a call, and a `LiveChallenge` is its place in the queue. This package makes
its card, takes the decision, and remembers grants, possible repeats and outcomes that no caller has heard yet. It sends
nothing: the executor picks up what is approved.
"""
