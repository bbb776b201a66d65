"""What panels and dialogs are built from: views, lines of text, lists, forms and keys.

Textual's stock widgets pass escape and bidi characters through, and cannot tell a pasted key from a pressed one, so
a `View` draws its own lines and names its own keys. Nothing here knows a particular panel, dialog or daemon operation.
"""
