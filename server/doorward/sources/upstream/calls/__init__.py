"""One call to an upstream. Whether it may run is the gate's decision.

`action` sends it, `cards` shows it to the operator, `results` checks the reply, and `uri_aliases` keeps masked resource
URIs usable.
"""
