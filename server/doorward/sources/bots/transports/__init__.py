"""The ways of reaching a bot: a WebSocket that either side dials, and HTTP.

A transport opens sessions. A session sends each request once, pairs it with its reply, and hands on events. It does not
reconnect or find out who answers (connection.py does), and it does not judge a reply (a dialect does).
"""
