"""A suite: a YAML list of cases, with every mistake reported at its place."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count, pairwise, zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from huddle.domains import DOMAINS
from huddle.typed_yaml import check_quotes

SHIPPED = DOMAINS[0].folder / "suite.yaml"
MAX_FILE_BYTES = 1_000_000
MAX_CASES = 2000
MAX_EXPECTED = 100

Shape = Literal["single", "parallel", "sequential", "follow-up"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
Value = int | float | str
Cells = list[Value | None]  # an expected row, with None for a cell that no answer can state

_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,29})(?:\.\d+)?(?:[eE][-+]?\d\d?)?")
_MAX_NODES = 1000  # in one field; aliases could otherwise expand without end
_MAX_DEPTH = 20

Words = Annotated[str, Field(min_length=1, max_length=20_000)]
_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class CompareError(ValueError):
    """A comparison cannot go on. The message names the cause and the cure."""


class Call(BaseModel):
    """A call that is made before the trials, and whose result the answer must state."""

    model_config = ConfigDict(extra="forbid")

    specialist: str = ""  # by default the first that has the tool
    tool: str = ""
    arguments: dict[str, Any] = {}
    sql: str = ""
    sentence: str = ""
    columns: list[str] = []  # only these columns and fields are expected
    rows: list[PositiveInt] = []  # only these rows, counted from 1


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    id: str = Field(min_length=1, max_length=100)
    question: Words
    shape: Shape = "single"
    earlier: Annotated[list[Words], _ONE_OR_MANY] = Field([], max_length=20)
    expect: list[Value | list[Value]] = []  # an inner list is a row
    expect_sql: str | None = None
    expect_call: list[Call] = []
    source: str | None = None
    tolerance: float | None = Field(None, ge=0, lt=1)
    tools: Annotated[list[str], _ONE_OR_MANY] = []
    forbidden_tools: Annotated[list[str], _ONE_OR_MANY] = []
    unanswerable: bool = False
    approve: bool = False

    @property
    def values(self) -> list[Value]:
        """All that `expect` holds, in or out of a row."""
        return [value for each in self.expect for value in (each if isinstance(each, list) else [each])]


@dataclass(frozen=True)
class Suite:
    name: str  # of its file, or files
    cases: list[Case]
    places: dict[str, dict[str, str]]  # FILE:LINE by case id, then field; "" is the case's own
    skipped: list[str]  # why each broken or empty entry is not among the cases

    @property
    def digest(self) -> str:
        """A hash that changes with the cases, but not with comments, layout or order."""
        flat = (case.model_copy(update={"expect": case.values}) for case in self.cases)  # as stored runs did
        cases = sorted(case.model_dump_json(exclude_defaults=True) for case in flat)
        return hashlib.sha256("\n".join(cases).encode()).hexdigest()[:16]

    def mistake(self, case: Case, field: str, problem: str) -> CompareError:
        places = self.places[case.id]
        return _mistake(places.get(field, places[""]), case.id, field, problem)

    def check_tools(self, known: Collection[str]) -> None:
        for case in self.cases:
            for field in ("tools", "forbidden_tools"):
                for name in getattr(case, field):
                    if name not in known:
                        raise self.mistake(case, field, f"{name[:60]!r} is not one of {', '.join(known)}")

    def limited(self, limit: int | None) -> list[Case]:
        """Up to `limit` cases, taken from each `shape` of question in turn, so short runs cover all."""
        by_shape = [[case for case in self.cases if case.shape == shape] for shape in SHAPES]
        return [case for row in zip_longest(*by_shape) for case in row if case][:limit]


def load_suite(path: Path) -> Suite:
    root = _parse(path)
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        line = _line(root) if root else 1
        raise CompareError(f"{path}:{line}: a suite is a list of cases, each starting with `- question:`.")
    if len(root.value) > MAX_CASES:
        raise CompareError(f"{path}: a suite may hold {MAX_CASES:,} cases; this has {len(root.value):,}.")
    suite, first_lines = Suite(path.name, [], {}, []), dict[str, int]()
    for number, node in enumerate(root.value, 1):
        case, lines = _read_case(path, node, f"case-{number}")
        suite.places[case.id] = {field: f"{path}:{line}" for field, line in lines.items()}
        if case.id in first_lines:
            raise suite.mistake(case, "id", f"the case on line {first_lines[case.id]} has the same id")
        first_lines[case.id] = lines[""]
        if contradiction := _contradiction(case):
            raise suite.mistake(case, *contradiction)
        if case.values or case.expect_sql or case.expect_call or case.tools or case.unanswerable:
            suite.cases.append(case)
            continue
        empty = suite.mistake(case, "expect", "give expect, expect_sql, tools or `unanswerable: true`")
        if "expect" not in lines:
            raise empty
        suite.skipped.append(str(empty))  # left for a person to fill in
    return suite


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    """libyaml's parser, which accepts `[Why?]`, with PyYAML's composer, which survives deep nesting."""

    def __init__(self, content: bytes) -> None:
        yaml.CBaseLoader.__init__(self, content)
        yaml.composer.Composer.__init__(self)


def _parse(path: Path) -> yaml.Node | None:
    """Parse a suite into YAML nodes, which know their lines and leave `no` and `2026-08-01` as text."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise CompareError(f"{path}: a suite may have {MAX_FILE_BYTES:,} bytes; this has more.")
        check_quotes(content.decode("utf-8-sig", "replace"))
        root: yaml.Node | None = yaml.compose(content, _Loader)
    except OSError as error:
        raise CompareError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        raise CompareError(f"{path}:{line}: not valid YAML: {error.problem}{start}.") from None
    except yaml.YAMLError:
        raise CompareError(f"{path}: not plain text. Save it as UTF-8, with no control characters.") from None
    except RecursionError:
        raise CompareError(f"{path}: the lists are nested too deeply.") from None
    return root


def _read_case(path: Path, node: yaml.Node, name: str) -> tuple[Case, dict[str, int]]:
    lines = {"": _line(node)}
    if not isinstance(node, yaml.MappingNode):
        raise _mistake(f"{path}:{lines['']}", name, "question", "write the case as `- question: ...`")
    ids = (value.value for key, value in node.value if key.value == "id")
    name = next((given for given in ids if given and isinstance(given, str)), name)
    fields: dict[str, Any] = {"id": name}
    for key, value in node.value:
        field = key.value if isinstance(key.value, str) else "?"
        try:
            if field not in Case.model_fields:
                raise ValueError(f"no such field. The fields are {', '.join(Case.model_fields)}")
            if field in lines:
                raise ValueError(f"already given on line {lines[field]}")
            lines[field] = _line(key)
            if not _is_blank(value):
                fields[field] = {"expect": _expected, "expect_call": _calls}.get(field, _text)(value)
        except ValueError as error:
            raise _mistake(f"{path}:{_line(key)}", name, field, str(error)) from None
    fields.setdefault("shape", "follow-up" if fields.get("earlier") else "single")
    try:
        return Case.model_validate(fields), lines
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0])
        problem = ": ".join([*(part for part in first["loc"][1:] if isinstance(part, str)), first["msg"]])
        raise _mistake(f"{path}:{lines.get(field, lines[''])}", name, field, problem) from None


def _contradiction(case: Case) -> tuple[str, str] | None:
    expects = bool(case.expect or case.expect_sql or case.expect_call)
    if case.unanswerable and expects:
        return "unanswerable", "such a case expects no value, so remove expect, expect_sql and expect_call"
    if len(case.values) > MAX_EXPECTED:
        return "expect", f"a case may expect {MAX_EXPECTED} values"
    if not all(call.tool or (call.sql and call.specialist) for call in case.expect_call):
        return "expect_call", "give the `tool` and its `arguments`"
    if case.source and not case.expect_sql:
        return "source", "this says where expect_sql runs, and the case has none"
    if both := set(case.tools) & set(case.forbidden_tools):
        return "forbidden_tools", f"{min(both)} is also under tools"
    return None


def _text(node: yaml.Node) -> str | list[str]:
    if isinstance(node, yaml.ScalarNode):
        return str(node.value)
    if not all(isinstance(item, yaml.ScalarNode) for item in node.value):
        raise ValueError("write text or a list of texts, with quotes around any that holds a colon")
    return [item.value for item in node.value]


def _calls(root: yaml.Node) -> list[Any]:
    """One call or a list of them, as plain data. Numbers and booleans keep their types; dates are text."""
    seen = count()

    def data(node: yaml.Node, depth: int) -> Any:
        if next(seen) > _MAX_NODES or depth > _MAX_DEPTH:
            raise ValueError("the call is too large")
        if isinstance(node, yaml.MappingNode):
            return {str(key.value): data(value, depth + 1) for key, value in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [data(item, depth + 1) for item in node.value]
        is_typed = _NUMBER.fullmatch(node.value) or node.value in ("true", "false", "null")
        return yaml.safe_load(node.value) if is_typed and not node.style else node.value  # type: ignore[attr-defined]

    calls = data(root, 0)
    return calls if isinstance(calls, list) else [calls]


def _expected(node: yaml.Node) -> list[Any]:
    if not isinstance(node, yaml.SequenceNode):
        return _values(node)
    _values(node)  # for its checks of the whole
    return [_values(item) if isinstance(item, yaml.SequenceNode) else _values(item)[0] for item in node.value]


def _values(node: yaml.Node) -> list[Value]:
    values: list[Value] = []
    for leaf in _leaves(node):
        text = leaf.value.strip()
        if _is_blank(leaf):
            raise ValueError("one of the values is empty")
        if not leaf.style and _NUMBER.fullmatch(text):
            values.append(int(text) if text.lstrip("+-").isdecimal() else float(text))
        else:
            values.append(text)
    return values


def _leaves(root: yaml.Node) -> Iterator[yaml.ScalarNode]:
    pending = [root]
    for _ in range(_MAX_NODES):
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            yield node
        elif isinstance(node, yaml.SequenceNode):
            _refuse_split_number(node)
            pending += reversed(node.value)
        else:
            raise ValueError("write a figure, text or a list, with quotes around text that holds a colon")
        if not pending:
            return
    raise ValueError(f"a case may expect {MAX_EXPECTED} values")


def _refuse_split_number(node: yaml.SequenceNode) -> None:
    """Refuse the likes of `[788,000]`, which YAML reads as two values."""
    for left, right in pairwise(item for item in node.value if isinstance(item, yaml.ScalarNode)):
        joined = f"{left.value},{right.value}"
        touching = right.start_mark.index - left.end_mark.index == 1 and not (left.style or right.style)
        if touching and re.fullmatch(r"\D*\d{1,3},\d{3}(?:\.\d+)?", joined):
            raise ValueError(f"is {joined} one value or two? Drop the comma, or put a space after it")


def _is_blank(node: yaml.Node) -> bool:
    if not isinstance(node, yaml.ScalarNode):
        return False
    return not node.value.strip() or (not node.style and node.value in ("~", "null"))


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _mistake(place: str, case: str, field: str, problem: str) -> CompareError:
    return CompareError(f"{place}: case {case[:100]!r}: {field[:60]}: {problem.rstrip('.')}.")
