"""Draw a model's Markdown without letting it steer the terminal."""

from urllib.parse import urlsplit
from urllib.request import url2pathname

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.markdown import Markdown

from huddle.cli.terminal import printable


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A chart may be a `file:` link, and no link is ever followed."""
        return True


class SafeMarkdown(Markdown):
    """Links show their address instead of hiding it, HTML stays text, and pictures are listed."""

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.pictures: list[str] = []
        self.parsed = _Parser(options_update={"html": False}).enable(["strikethrough", "table"]).parse(text)
        self._clean(self.parsed)

    def _clean(self, tokens: list[Token]) -> None:
        """After parsing, which turns entities and percent-escapes into the characters themselves."""
        for token in tokens:
            if token.type == "image":
                self.pictures.append(_place(str(token.attrs["src"])))
                token.type, token.tag, token.children = "text", "", None
                token.content = f"[{token.content or 'picture'}]"
            token.content = printable(token.content)
            token.attrs = {key: printable(v) if isinstance(v, str) else v for key, v in token.attrs.items()}
            self._clean(token.children or [])


def _place(url: str) -> str:
    return url2pathname(urlsplit(url).path) if url.startswith("file:///") else url
