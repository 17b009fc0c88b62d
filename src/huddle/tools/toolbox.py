"""The MCP Toolbox client."""

_url: str | None = None


def use_toolbox(url: str | None) -> None:
    """Say where the running stack's Toolbox listens."""
    global _url
    _url = url
