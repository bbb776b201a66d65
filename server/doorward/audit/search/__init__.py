"""Finding rows on the record.

`history` loads rows and `filters` says which ones a query means. To spare it reading them all, the `index` proposes
candidates: it keeps a `batch` of `bitmaps` for each run of entries, by field and by the `terms` of their text.
The index is only a short cut. Nothing waits for it, what it has not reached is read from the record itself, and every
row is checked against the query before it is shown. Nothing here writes to the record.
"""
