"""Read the YAML that people type, and name the line of each mistake."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from huddle.settings import read_text

_PROSE_FIELDS = ("notes", "note", "description", "question", "answer", "sentence")
_DEEPEST = 50


def check_quotes(text: str) -> None:
    """Raise MarkedYAMLError for unquoted text with a # or a colon. Other faults are left to the parser."""
    lines, field, depth = text.splitlines(), "", 0
    try:
        for token in yaml.scan(text, yaml.CBaseLoader):
            if isinstance(token, yaml.ScalarToken):
                end = token.end_mark
                rest = lines[end.line][end.column :] if token.plain and end.line < len(lines) else ""
                if re.match(r" #\d", rest) or (field in _PROSE_FIELDS and re.match(r" +#\S| # \d", rest)):
                    problem = (
                        "the text would end at #. Put quotes around it, or a space after # for a comment"
                    )
                    raise _Slip(problem=problem, problem_mark=end)
                field = token.value
            depth += isinstance(token, yaml.FlowSequenceStartToken | yaml.FlowMappingStartToken)
            depth -= isinstance(token, yaml.FlowSequenceEndToken | yaml.FlowMappingEndToken)
            if depth > _DEEPEST:
                return
    except _Slip:
        raise
    except yaml.YAMLError as error:
        if isinstance(error, yaml.MarkedYAMLError) and "mapping values are not allowed" in str(error.problem):
            problem = "put quotes around text that holds a colon, or check the line's indent"
            raise _Slip(problem=problem, problem_mark=error.problem_mark) from None


class _Slip(yaml.MarkedYAMLError):
    pass


MAX_FILE_BYTES = 20_000_000


File = TypeVar("File", bound=BaseModel)


def read_file(kind: type[File], path: Path) -> File:
    """Read a file into a model. Every scalar is text, so that a name such as `no` or `007` is kept."""
    try:
        return kind.model_validate(_parsed(path, partial(yaml.load, Loader=_Loader)) or {})
    except ValidationError as error:
        last = error.errors()[-1]  # a misspelt field is listed after the one that it leaves missing
        raise mistake_at(path, last["loc"], last["msg"].removeprefix("Value error, ")) from None


def read_nodes(path: Path) -> yaml.Node | None:
    """Read a file as nodes, which know their lines. None if it is empty."""
    root: yaml.Node | None = _parsed(path, partial(yaml.compose, Loader=yaml.CSafeLoader))
    return root


def _parsed(path: Path, parse: Callable[[str], Any]) -> Any:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        check_quotes(text)
        _refuse_deep_or_aliased(text)
        return parse(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{path}: line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError(f"{path}: it holds a control character") from None


def mistake_at(path: Path, place: Sequence[str | int], problem: str) -> ValueError:
    """An error that names the file, the line and the keys that lead to a mistake."""
    node, line = yaml.compose(read_text(path, MAX_FILE_BYTES), yaml.CBaseLoader), 0
    for part in place:
        if isinstance(node, yaml.MappingNode):
            key, node = next((each for each in node.value if each[0].value == part), (None, None))
            line = key.start_mark.line if key else line
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            node = node.value[part]
            line = node.start_mark.line
    return ValueError(": ".join(map(str, [path, f"line {line + 1}", *place, problem])))


def refuse_repeated_keys(node: yaml.MappingNode, advice: str = "") -> None:
    seen = set()
    for key, _ in node.value:
        if str(key.value) in seen:
            raise yaml.MarkedYAMLError(
                problem=f"{key.value} is given twice{advice}", problem_mark=key.start_mark
            )
        seen.add(str(key.value))


class _Loader(yaml.CBaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        refuse_repeated_keys(node)  # a second `leave_out` would undo the first
        return super().construct_mapping(node, deep)


def _refuse_deep_or_aliased(text: str) -> None:
    """Reject YAML with deep nesting, which would exhaust the stack, or aliases, which can expand hugely."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > 10 or isinstance(event, yaml.AliasEvent):
            problem = "it is nested too deeply" if depth > 10 else "put quotes around text that starts with *"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def file_version(path: Path) -> tuple[int, ...]:
    """Something that changes whenever a file does. Empty if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
