"""Answers as the page shows them, and as files that need no server."""
