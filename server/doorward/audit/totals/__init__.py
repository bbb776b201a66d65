"""Counting what is on the record, quickly at any size.

`counting` turns a run of entries into `Totals`. `rollups` keeps those of ever longer runs beside the search index,
so that any period adds up from a few dozen of them and the entries at its two ends. `reports` arranges totals as the
operator's answers. Rollups are only a short cut: where one is missing, its entries are counted instead.
"""
