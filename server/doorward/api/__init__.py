"""The operator's side of the operator API, which the console and the commands use.

`messages/` has the shapes that both ends share, `client` a method for each operation, and `connection` the HTTP
beneath them, which `protocol` describes. Nothing here holds authority or state, and every command imports it, so it
loads neither `mcp` nor pydantic. The daemon's end is `doorward.control`.
"""
