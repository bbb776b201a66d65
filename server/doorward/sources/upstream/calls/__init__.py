"""One call to an upstream. Whether it may run is the gate's decision.

`preparation` checks its arguments, `targets` finds what it acts on, `resolving` finds other names for that, and
`action` sends it. `summaries` and `cards` show it to the operator, and `rereading` notices when its file changes
while it waits. `results` checks the reply, `parts` reads around a part of a file so that it can be masked,
and `uri_aliases` keeps masked resource URIs usable.
"""
