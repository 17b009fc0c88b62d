"""An answer's Markdown as a tree of safe elements. The page builds its DOM from that, so no text is HTML."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pydantic import BaseModel, Field

from huddle.grounding.figures import NUMERAL
from huddle.grounding.links import find_urls
from huddle.turn.stream import with_plain_dollars

Node = str | dict[str, Any]
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_OPEN, _CLOSE = "\ue000", "\ue001"  # private use, so Markdown takes them for letters
_PLACEHOLDER = re.compile(f"{_OPEN}(\\d+){_CLOSE}")
# With no server, a chart is at a `file:` address. Which addresses become links is decided below.
_MARKDOWN.validateLink = lambda url: True  # type: ignore[method-assign]
_CHART = re.compile(r"/(charts/[0-9a-f]{32}\.png)\Z")
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_SLACK = 200  # a model's own `\$` moves what follows it, on a server that escapes dollars


class Mark(BaseModel):
    kind: Literal["citation", "doubt"]
    figure: str = Field(min_length=1)
    start: int | None = Field(None, ge=0)  # older answers kept only the figure


class Text(BaseModel):
    text: str = Field(max_length=500_000)
    marks: list[Mark] = Field([], max_length=5000)
    escaped_dollars: bool = False


def tree_of(text: Text) -> list[Node]:
    return _Tree(text).nodes()


class _Tree:
    def __init__(self, given: Text) -> None:
        text = with_plain_dollars(given.text) if given.escaped_dollars else given.text
        self._text = re.sub(f"[{_OPEN}{_CLOSE}]", "\ufffd", text)
        self._marks = given.marks
        self._written: dict[int, str] = {}

    def nodes(self) -> list[Node]:
        return self._children(SyntaxTreeNode(_MARKDOWN.parse(self._with_placeholders())))

    def _with_placeholders(self) -> str:
        spans = sorted((span, n) for n, mark in enumerate(self._marks) if (span := self._span(mark)))
        pieces, done = [], 0
        for (start, end), number in spans:
            is_an_address = self._text.endswith(("](", "<"), 0, start) and _WEB.match(self._text, start)
            if start >= done and not is_an_address:
                self._written[number] = self._text[start:end].replace("\\$", "$")
                pieces += [self._text[done:start], f"{_OPEN}{number}{_CLOSE}"]
                done = end
        return "".join([*pieces, self._text[done:]])

    def _span(self, mark: Mark) -> tuple[int, int] | None:
        """The start and end in the text of a marked figure, or of only its digits if markup splits it."""
        place = mark.start or 0
        low, high = max(0, place - _SLACK), len(self._text) if mark.start is None else place + _SLACK
        written = re.escape(mark.figure.replace("\\$", "$")).replace(r"\$", r"\\?\$")
        whole = re.compile(rf"(?<!\d){written}(?!\d)")
        found = [match.span() for match in whole.finditer(self._text, low, high + len(mark.figure))]
        is_plain = bool(_WEB.match(mark.figure)) or not re.search(r"[*_`|\n]", mark.figure)
        if is_plain and (exact := [span for span in found if span[0] <= place < span[1]]):
            return exact[0]
        digits = NUMERAL.match(self._text, place) if mark.start is not None else None
        if digits and digits[0] in mark.figure and not self._text[place - 1 : place].isdigit():
            return digits.span()
        return min(found, key=lambda span: abs(span[0] - place)) if found and is_plain else None

    def _children(self, parent: SyntaxTreeNode, *, in_link: bool = False) -> list[Node]:
        return [made for node in parent.children for made in self._made_from(node, in_link)]

    def _made_from(self, node: SyntaxTreeNode, in_link: bool) -> list[Node]:
        if node.type == "text":
            return list(self._marked(node.content, with_links=not in_link))
        if node.type == "inline" or node.hidden:
            return self._children(node, in_link=in_link)
        if node.type in ("softbreak", "hardbreak"):
            return [{"tag": "br"}]
        if node.type in ("code_inline", "fence", "code_block"):
            tag = "code" if node.type == "code_inline" else "pre"
            return [{"tag": tag, "children": list(self._marked(node.content, with_links=False))}]
        if node.type in ("link", "image"):
            return self._link(node)
        start = {"start": node.attrs["start"]} if "start" in node.attrs else {}
        return [{"tag": node.tag, "children": self._children(node, in_link=in_link), **start}]

    def _link(self, node: SyntaxTreeNode) -> list[Node]:
        """Convert a Markdown link or image to page nodes. Only this server's charts stay images."""
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        label = self._children(node, in_link=True)
        if node.type == "image" and (chart := _CHART.search(address)):
            return [{"tag": "img", "src": chart[1], "alt": _text_of(label)}]
        if not _WEB.match(address):
            return label
        doubts = [
            {"tag": "mark", "mark": number, "children": ["unchecked link"]}
            for number, mark in enumerate(self._marks)
            if mark.kind == "doubt" and address.startswith(_MARKDOWN.normalizeLink(mark.figure))
        ]
        link: Node = {"tag": "a", "href": address, "children": [_text_of(label) or address]}
        # A button cannot be inside a link, so a label's figures keep their marks and the link follows.
        if any(isinstance(each, dict) and each["tag"] == "mark" for each in label):
            return [*label, " ", {"tag": "a", "href": address, "children": ["(link)"]}, *doubts[:1]]
        return [link, " ", doubts[0]] if doubts else [link]

    def _marked(self, text: str, *, with_links: bool) -> Iterator[Node]:
        for place, piece in enumerate(_PLACEHOLDER.split(text)):
            if place % 2:
                yield {"tag": "mark", "mark": int(piece), "children": [self._written.get(int(piece), "")]}
            elif piece:
                yield from _linked(piece) if with_links else [piece]


def _linked(text: str) -> Iterator[Node]:
    done = 0
    for start, url in find_urls(text):
        if _WEB.match(url):
            yield text[done:start]
            yield {"tag": "a", "href": url, "children": [url]}
            done = start + len(url)
    yield text[done:]


def _text_of(nodes: list[Node]) -> str:
    return "".join(each if isinstance(each, str) else _text_of(each.get("children", [])) for each in nodes)
