"""Arithmetic and algebra on text from a model, worked out in a process that can be killed."""
