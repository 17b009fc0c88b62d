"""Read what a person types."""

import sys
from contextlib import suppress


def has_terminal() -> bool:
    """Whether somebody can both see a prompt and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def read_line(prompt: str) -> str | None:
    """None at the end of input. The prompt never goes into a pipe."""
    if sys.stdin.isatty() and sys.stdout.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 (gives `input` editing and history)
    else:
        print(prompt, end="", file=sys.stderr, flush=True)
        prompt = ""
    try:
        return input(prompt).removeprefix("\ufeff").strip()
    except EOFError:
        if has_terminal():
            print(file=sys.stderr)
        return None


def forget_typing() -> None:
    """What was typed or pasted before a question appeared is no answer to it."""
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)
