"""Charts of figures that a tool or the user gave, drawn in a worker process and kept in Postgres."""
