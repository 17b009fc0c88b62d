"""Digests of all that shapes an answer, so that trials made with other inputs are never reused."""

import hashlib
import inspect
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from huddle.settings import project_file, tools_file
from huddle.sql.source_files import FOLDER
from huddle.team import Specialist
from huddle.team.checked import FILE_NAME

_PACKAGE = Path(__file__).resolve().parents[1]
_NOT_IN_A_TRIAL = ("cli", "compare", "connect", "server")


def input_digests(members: Sequence[Specialist]) -> dict[str, str]:
    """A digest of each input, by its name in the sentence "... has changed"."""
    project = list(_files_under(Path.cwd())) if project_file("langgraph.json") else []
    own = [
        path for path in _files_under(_PACKAGE) if path.relative_to(_PACKAGE).parts[0] not in _NOT_IN_A_TRIAL
    ]
    code = {*(path for path in project if path.suffix == ".py"), *_files_of_tools(members)}
    taught = [each.model_dump_json() for member in members for each in (*member.examples, *member.cues)]
    return {
        "Huddle itself": _digest(own, version("huddle-agents")),
        f"a file in {FOLDER}/": _digest(Path(FOLDER).glob("*.yaml")),
        "tools.yaml": _digest([tools_file()]),
        "mcp.json": _digest(path for path in project if path.name == "mcp.json"),
        FILE_NAME: _digest(filter(None, [project_file(FILE_NAME)])),
        "the project's Python code": _digest(path for path in code if not path.is_relative_to(_PACKAGE)),
        "a specialist's example or cue": _digest([], *taught),
    }


def _digest(paths: Iterable[Path], *texts: str) -> str:
    """A hash of some files and texts, which stays the same if their folder moves."""
    parts = [text.encode() for text in texts]
    for path in paths:
        with suppress(OSError):  # such as a link that leads nowhere
            parts.append(path.name.encode() + b"\0" + path.read_bytes())
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(part).digest() for part in parts))).hexdigest()[:16]


def _files_under(root: Path) -> Iterator[Path]:
    """A folder's files, without hidden folders, caches and installed packages."""
    for folder, inner, names in os.walk(root):
        inner[:] = [
            name
            for name in inner
            if not name.startswith((".", "__pycache__", "node_modules"))
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def _files_of_tools(members: Sequence[Specialist]) -> Iterator[Path]:
    """The files that define the team's Python tools, which may be installed outside the project."""
    for tool in (tool for member in members for tool in member.named_tools.values()):
        code = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)
        with suppress(TypeError):  # it has no file
            yield Path(inspect.getfile(inspect.unwrap(code))).resolve()
