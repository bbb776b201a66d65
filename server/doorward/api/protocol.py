"""How a request and its answer travel on the operator's socket.

A request is `POST /NAME` with its arguments as JSON. The answer is one JSON value or, from a stream, one on each line.
A failure is status 400 with `{"error": CODE, "message": TEXT}`.

All text in an answer is English. With `WORDINGS_HEADER`, each value comes as `{"answer": VALUE, "wordings": [[PATH,
WORDING], ...]}`, which names every `Phrase` in it by its keys and indexes. The wordings stand apart from the value so
that nothing in it, such as a client's arguments, can pose as one.
"""

SESSION_HEADER = "doorward-session"  # carries what `unlock` gave
SSH_ADDRESS_HEADER = "doorward-ssh-address"  # where the operator is connected from
WORDINGS_HEADER = "doorward-wordings"  # on a request it asks for them; on an answer it says that they are there
PULSE_SECONDS = 5  # a stream sends an empty line this often, which tells a quiet daemon from a frozen one
