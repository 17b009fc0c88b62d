"""How a comparison says no."""


class CompareError(ValueError):
    """The message names the cause and the cure."""
