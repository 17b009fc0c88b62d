"""The sales database: its schema, and what puts data in it."""
