"""The HTTP app that the Agent Server mounts beside its own routes."""
