"""What an upstream says that its tools are, and how much of that the operator has trusted. It sends nothing.

`definitions` reads a tool list, `pins` stores what was trusted, and `trust` compares the two. `input_schema` checks a
call's arguments with the help of `unknown_arguments`, and `plain_schema` makes the form that clients are shown.
"""
