"""The operator API: HTTP on a private Unix socket, used by the console and the commands.

`app` turns a request into a call of one function in `operations/`, after `auth` has said who is acting and checked
what the operation needs. `answers` encodes the result. `alerts` reaches an operator who is away. Nothing here judges
or runs a client's call: operations ask the gate. The other end of the socket is `doorward.api`.
"""
