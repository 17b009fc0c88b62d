"""What the user sees: answers on standard output, and progress and approvals on standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.status import Status
from rich.text import Text

from huddle.cli.terminal.console import Refusal, as_json, forget_typing, one_line, printable, read_line
from huddle.locks import write_output

_LOG_WIDTH = 200
# A result's warning is cut from its one-line preview, since the answer shows it anyway.
_WARNING = re.compile(r'(?<=^\{)"warning":"[^"]*",')
Action = dict[str, Any]  # name, args and description, as in the interrupt
_MAX_REASON_CHARACTERS = 2000


class SafeMarkdown(Markdown):
    """Links show their address instead of hiding it, HTML stays text, and pictures are listed."""

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.pictures: list[str] = []
        self.parsed = _Parser(options_update={"html": False}).enable(["strikethrough", "table"]).parse(text)
        self._clean(self.parsed)

    def _clean(self, tokens: list[Token]) -> None:
        """Make the tokens printable. This follows parsing, which decodes entities and percent-escapes."""
        for token in tokens:
            if token.type == "image":
                self.pictures.append(_place(str(token.attrs["src"])))
                token.type, token.tag, token.children = "text", "", None
                token.content = f"[{token.content or 'picture'}]"
            token.content = printable(token.content)
            token.attrs = {key: printable(v) if isinstance(v, str) else v for key, v in token.attrs.items()}
            self._clean(token.children or [])


def plain_console(*, stderr: bool = False) -> Console:
    """A console that prints strings as they are, with no markup or emoji codes."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def pairs(arguments: dict[str, Any]) -> str:
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())


def json_or_text(typed: str) -> Any:
    """Parse an argument that the user typed as JSON, or return it unchanged if it is not JSON."""
    try:
        return json.loads(typed)
    except ValueError:
        return typed


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Display:
    def __init__(self) -> None:
        self.out, self._err = plain_console(), plain_console(stderr=True)
        self._status: Status | None = None
        self._stage = ("", 0)

    @contextmanager
    def working(self, what: str) -> Iterator[None]:
        """Show a spinner. If one is already showing, only change its words."""
        if self._status or not self._err.is_terminal:
            self._now(what)
            yield
            return
        with self._err.status(Text(what)) as self._status:
            try:
                yield
            finally:
                self._status = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hide the spinner, which would overwrite a prompt."""
        if self._status:
            self._status.stop()
        try:
            yield
        finally:
            if self._status:
                self._status.start()

    def progress(self, step: str, done: int, total: int) -> None:
        """Show progress in the spinner. With no terminal, print a line for each tenth of a step."""
        text = f"{step}: {done / total:.0%}" if total else step
        if self._err.is_terminal:
            self._now(text)
        elif (stage := (step, 10 * done // (total or 1))) != self._stage:
            self._stage = stage
            self.remark(text)

    def event(self, event: dict[str, Any]) -> None:
        """Show one event of the `custom` stream. Unknown kinds, from a newer server, are ignored."""
        match event:
            case {"event": "model", "step": step, "done": done, "total": total}:
                self.progress(step, done, total)
            case {"event": "stack", "step": step}:
                if "from" in event:
                    self.remark(
                        f"The database is empty. Filling it from {event['from']}, which happens once."
                    )
                self._now(step)
            case {"event": "waiting", "step": step}:
                self._now(step)
            case {"event": "consult", "specialist": who, "task": task}:
                self._step("", who, "bold cyan", task)
                self._now(f"{who} is working")
            case {"event": "tool_call", "specialist": who, "tool": tool, "arguments": arguments}:
                self._step("  → ", tool, "cyan", pairs(arguments))
                self._now(f"{who} is running {tool}")
            case {"event": "tool_result", "specialist": who, "tool": tool, "ok": ok, "preview": preview}:
                mark, style = ("  ✓ ", "green") if ok else ("  ✗ ", "red")
                self._step(mark, tool, style, _WARNING.sub("", preview))
                self._now(f"{who} is working")

    def answer(self, text: str) -> None:
        markdown = SafeMarkdown(text)
        if sys.stdout.isatty():
            self._err.print()
            self.out.print(markdown)
            self._err.print()
        else:
            print(printable(text), flush=True)
        for place in markdown.pictures:
            self.remark(f"Chart: {place}", style="")

    def receipt(self, receipt: dict[str, Any]) -> None:
        parts = [
            ", ".join(receipt["specialists"]),
            ", ".join(receipt.get("models", [])),
            counted(len(receipt["tool_calls"]), "tool call"),
            counted(receipt["model_calls"], "model call"),
            counted(receipt["input_tokens"] + receipt["output_tokens"], "token")
            + (f" ({cached:,} cached)" if (cached := receipt.get("cached_tokens")) else ""),
            f"{receipt['seconds']:.1f} s",
            f"{len(receipt['unsupported'])} unsupported" if receipt["unsupported"] else "",
            "cut short by a limit" if receipt["outcome"] == "budget" else "",
        ]
        self.remark(" · ".join(filter(None, parts)))

    def approval(self, description: str, call: str) -> None:
        """Show a call that needs approval, in full, so that the person sees all that they approve."""
        body = Text.assemble((one_line(description), "bold"), "\n", (one_line(call), "dim"))
        self._err.print(Panel(body, title="Approval needed", title_align="left", border_style="yellow"))

    def remark(self, text: str, style: str = "dim") -> None:
        self._err.print(Text(one_line(text), style), soft_wrap=True)

    def _step(self, mark: str, name: str, style: str, detail: str) -> None:
        line = Text.assemble((mark + one_line(name), style), " ", (one_line(detail), "dim"))
        line.truncate(self._err.width if self._err.is_terminal else _LOG_WIDTH, overflow="ellipsis")
        self._err.print(line, soft_wrap=True)

    def _now(self, what: str) -> None:
        if self._status:
            self._status.update(Text(one_line(what)))


_DOCUMENTS = (".html", ".xlsx")


class Transcript:
    def __init__(self, file: Path | None, *, json: bool, many: bool) -> None:
        self._file = writable(file.expanduser(), (".md", ".json", *_DOCUMENTS)) if file else None
        self._json, self._many = json, many
        self._turns: list[dict[str, Any]] = []

    def add(self, turn: dict[str, Any], display: Display, document: Callable[[str], bytes]) -> None:
        """Print a turn, then save it to any output file, so a full disk does not lose the answer.

        `document` gives the conversation as a kind of file.
        """
        if self._json:
            print(as_json(turn, indent=None if self._many else 2), flush=True)
        elif turn["answer"] is not None:
            display.answer(turn["answer"])
        self._turns.append(turn)
        if not self._file:
            return
        if (suffix := self._file.suffix.lower()) in _DOCUMENTS:
            content = b"" if turn["answer"] is None else document(suffix[1:])
        else:
            content = f"{text}\n".encode() if (text := self._as_text(suffix)) else b""
        if content:
            write_output(self._file, content)
            if not self._many:
                display.remark(f"Saved to {self._file}")

    def _as_text(self, suffix: str) -> str:
        if suffix == ".json":
            return as_json(self._turns if self._many else self._turns[0])
        parts = []
        for turn in self._turns:
            if turn["answer"] is not None:
                heading = f"## {one_line(turn['question'])}\n\n" if self._many else ""
                parts.append(heading + printable(turn["answer"]))
        return "\n\n".join(parts)


def decide(action: Action, display: Display) -> dict[str, Any]:
    """Ask the user to approve, edit or reject an action. There is no default, and end of input rejects."""
    forget_typing()
    if problem := action.get("problem"):
        display.remark(f"Your changes were not accepted. {one_line(problem)}")
    display.approval(action["description"], f"{action['name']} {pairs(action['args'])}")
    while (choice := read_line("[a]pprove, [e]dit or [r]eject? ")) is not None:
        match choice.lower():
            case "a" | "approve" | "y" | "yes":
                return {"type": "approve"}
            case "r" | "reject" | "n" | "no":
                reason = read_line("Why? (optional) ") or ""
                return {"type": "reject", "message": reason[:_MAX_REASON_CHARACTERS]}
            case "e" | "edit":
                display.remark("Enter keeps a value. You will see the result before it runs.")
                if (arguments := _edited(action["args"])) is None:
                    break
                return {"type": "edit", "edited_action": {"name": action["name"], "args": arguments}}
    return {"type": "reject"}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Accept every link, since a chart may be a `file:` link and none is ever followed."""
        return True


def _place(url: str) -> str:
    return url2pathname(urlsplit(url).path) if url.startswith("file:///") else url


def writable(file: Path, kinds: tuple[str, ...]) -> Path:
    """Check that the --output file can be written, without changing it, before a model call is spent."""
    if file.suffix.lower() not in kinds:
        raise Refusal(f"--output must end in {', '.join(kinds[:-1])} or {kinds[-1]}, and {file} does not.")
    try:
        existed = file.exists() or file.is_symlink()
        file.open("a").close()
        if not existed:
            file.unlink()
    except OSError as error:
        raise Refusal(f"--output {file} cannot be written: {error.strerror}.") from None
    return file


def _edited(arguments: dict[str, Any]) -> dict[str, Any] | None:
    edited = {}
    for name, old in arguments.items():
        typed = read_line(one_line(f"{name} [{old}]:") + " ")
        if typed is None:
            return None
        edited[name] = old
        if typed:
            edited[name] = typed if isinstance(old, str) else json_or_text(typed)
    return edited
