"""What the config permits, and how that changes. It answers questions about a call, and never holds or runs one.

`settings` keeps the config in force, and `changes` says whether a new one loosens or tightens. For each config,
`access` applies the switches, scopes and tool lists, and `catalog` says which tools a client can see. `reach` checks a
prepared call against the client's chats (`chats`) and the operator's rules (`rules`, `conditions`).
`risky_tiers` says which allow rules may cover a dangerous or exec call. `config_check` and `dead_rules` find
what in a config would silently have no effect.
"""
