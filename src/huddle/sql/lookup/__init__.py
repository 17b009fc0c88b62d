"""The typed lookup: a model says what to measure, and code writes the joins, the dates and the SQL.

`syntax` parses each argument, `names` turns it into `terms`, and `compiler` writes one subquery for each
table that is measured, with the help of `paths`, `periods` and `joins`.
"""
