"""Marks that a client can tell apart and hand back: `[REDACTED:KIND:TAG]` in an upstream's results.

- `call`: one call's dealings with all of the below; start here
- `memory`: what each mark stands for, and what each client last read of a file. Bounded, and never on disk
- `masking`: gives one call's result its marks, and remembers them
- `restoring`: puts the values back into a later call's arguments, or refuses it
- `writes`: works out what a write would leave in its file, and what the operator must be told of that
- `edits`: follows a file's secrets through a call's edits
- `lines`: knows a file's lines with secrets again in a part of it, or in a diff

What counts as a secret is the business of `doorward.redaction`.
"""
