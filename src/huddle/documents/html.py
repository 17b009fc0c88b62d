"""A document as one HTML file: the page's own scripts and styles, with their data, and no network."""

import base64
import hashlib
import json
import re
from html import escape
from importlib.resources import files
from typing import Any

from huddle.documents.document import Document, Entry
from huddle.documents.prose import Mark, Text, tree_of
from huddle.documents.tables import chart_table, page_result, page_table

_STATIC = files("huddle") / "server" / "page" / "static"
_STYLES = ("controls.css", "turns.css", "source.css", "saved.css")
_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="no-referrer">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{styles}</style>
<script type="importmap">{imports}</script>
<script type="application/json" id="saved">{data}</script>
<script type="module">{start}</script>
</head>
<body class="saved">
<main id="document"><h1>{title}</h1><div class="plain-text">{plain}</div></main>
<dialog id="source" aria-labelledby="source-title"></dialog>
</body>
</html>
"""


def as_html(document: Document) -> bytes:
    """Where scripts do not run, as in a mail program's preview, it shows the answers as plain text."""
    imports, start = _in_a_script({"imports": _modules("saved.js")}), 'import "huddle/saved.js";'
    hashes = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in (imports, start))
    scripts = " ".join(f"'sha256-{each}'" for each in hashes)
    data: dict[str, Any] = {
        "title": document.title,
        "problems": document.problems,
        "entries": [],
        "files": {},
    }
    data["when"] = document.when(document.entries)
    for number, entry in enumerate(document.entries):
        tree = tree_of(
            Text.model_construct(text=entry.text, marks=list(map(Mark.model_validate, entry.marks)))
        )
        data["entries"].append(
            {"question": entry.question, "marks": entry.marks, "tree": tree, "when": document.when([entry])}
        )
        data["files"] |= _files(entry, f"chat/threads/saved/{{}}?answer={number}")
    styles = (
        each.read_text("utf-8") for each in (files("huddle") / "look.css", *(_STATIC / e for e in _STYLES))
    )
    return _PAGE.format(
        policy=f"default-src 'none'; script-src data: {scripts}; style-src 'unsafe-inline'; img-src data:",
        title=escape(document.title),
        styles="\n".join(styles),
        imports=imports,
        data=_in_a_script(data),
        start=start,
        plain=escape(as_text(document)),
    ).encode(errors="replace")


def as_text(document: Document) -> str:
    """The answers with no chart, for a message's body."""
    answers = (
        f"{each.question}\n\n{re.sub(r'!.*/charts/.*', '(chart)', each.text)}" for each in document.entries
    )
    unescaped = (re.sub(r"\\([^\w\s])", r"\1", each).replace("**", "") for each in answers)
    return "\n\n".join(filter(None, [*document.problems, *unescaped, document.when(document.entries)]))


def _files(entry: Entry, address: str) -> dict[str, Any]:
    """What the page's scripts would fetch for an answer, by the address that they would fetch it from."""
    found: dict[str, Any] = {address.format("results"): list(map(page_result, entry.results))}
    found |= {address.format(f"tables/{handle}"): page_table(*rows) for handle, rows in entry.tables.items()}
    for name, chart in entry.charts.items():
        found[f"charts/{name}.png"] = _data_url("image/png", chart.png)
        found[f"chat/charts/{name}"] = chart_table(chart)
    return found


def _modules(first: str) -> dict[str, str]:
    """A script and all that it imports, as `data:` addresses. The one that calls the server is replaced."""
    names, found = [first], {}
    for name in names:
        source = (_STATIC / name.replace("api.js", "saved-api.js")).read_text("utf-8")
        source = re.sub(r"/\*\* @import .*", "", source)
        names += [each for each in dict.fromkeys(_IMPORT.findall(source)) if each not in names]
        found[f"huddle/{name}"] = _data_url(
            "text/javascript", _IMPORT.sub(r'from "huddle/\1"', source).encode()
        )
    return found


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _in_a_script(value: object) -> str:
    """JSON in which no text can end the element around it."""
    return json.dumps(value, separators=(",", ":"), default=str).replace("<", "\\u003c")
