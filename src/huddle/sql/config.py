"""What Huddle needs to know from `tools.yaml` without asking Toolbox, and the mistakes that it can name."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from huddle.settings import tools_file
from huddle.sql.guard import cannot_write
from huddle.sql.lookup.request import Lookup
from huddle.sql.source_files import source_path
from huddle.typed_yaml import check_quotes, refuse_repeated_keys

MAX_FILE_BYTES = 1_000_000
ALLOW_PRIVATE_ADDRESS = (
    "An `http` source reaches a private address only if its `allowedIpRanges` in tools.yaml lists it, "
    'as in `allowedIpRanges: ["127.0.0.1", "10.0.0.0/8"]`.'
)

_READS_CATALOG = re.compile(r"\b(pg_class|pg_attribute|information_schema|sqlite_master)\b", re.I)
_READER = "huddle_reader"  # the role that can only read
_TIME_LIMITS = {"max_statement_time", "max_execution_time"}  # MariaDB's and MySQL's
_REQUIRED = {"source": ("type",), "tool": ("type", "description"), "toolset": ("tools",)}


class ToolsFileError(ValueError):
    def __init__(self, path: Path, where: str, problem: str) -> None:
        super().__init__(f"{path}: {where}: {problem}")


@dataclass(frozen=True)
class ToolEntry:
    source: str
    raw_sql: bool
    is_a_query: bool  # its arguments are shown to the user, as what was looked up
    only_reads: bool  # it is known not to write
    describes: bool  # it lists tables, which is only a step towards a query
    unguardable: str  # why no model may be given it, if so
    parameters: dict[str, dict[str, Any]]  # in their declared order, which Toolbox does not keep
    connected: bool = False  # it runs a model's SQL on a source that has a file in sources/
    limits_session: bool = False  # its source gives each MySQL session a time limit
    through: str = ""  # for a lookup, which Toolbox does not serve: the tool that runs its SQL


@dataclass(frozen=True)
class ToolboxConfig:
    tools: dict[str, ToolEntry]
    toolsets: dict[str, list[str]]

    def lookup_for(self, tool: str) -> str:
        """The lookup on the connected source that a tool queries. Empty if there is none."""
        entry = self.tools.get(tool)
        lookup = self.tools.get(name := f"lookup-{entry.source}") if entry and entry.connected else None
        return name if lookup and lookup.through else ""

    def share_a_source(self, first: str, second: str) -> bool:
        return {first, second} <= self.tools.keys() and self.tools[first].source == self.tools[second].source


@cache
def toolbox_config() -> ToolboxConfig:
    return read_tools_file(tools_file())


def read_tools_file(path: Path) -> ToolboxConfig:
    named = _documents_by_kind(path)
    sources, tools, toolsets = named["source"], named["tool"], named["toolset"]
    if not tools:
        raise ToolsFileError(path, "kind", "it defines no tool. Delete the file to use Huddle's own")
    for name, tool in tools.items():
        needs_source = "source" in tool or tool["type"].startswith("postgres")
        if needs_source and str(tool.get("source")) not in sources:
            problem = f"{tool.get('source')!r} is not one of {', '.join(sources)}"
            raise ToolsFileError(path, f"tool {name!r}: source", problem)
    for name, toolset in toolsets.items():
        if unknown := [tool for tool in toolset["tools"] if str(tool) not in tools]:
            raise ToolsFileError(path, f"toolset {name!r}: tools", f"there is no tool {unknown[0]!r}")
    entries = {
        name: _entry(tool, sources.get(str(tool.get("source")), {}), path.parent)
        for name, tool in tools.items()
    }
    for name, entry in list(entries.items()):
        if entry.connected:
            parameters: dict[str, dict[str, Any]] = {each: {} for each in Lookup.model_fields}
            lookup = replace(entry, raw_sql=False, connected=False, parameters=parameters, through=name)
            entries.setdefault(f"lookup-{entry.source}", lookup)
    return ToolboxConfig(entries, {name: toolset["tools"] for name, toolset in toolsets.items()})


class _NoRepeatedKeys(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        refuse_repeated_keys(node, ". Is a line with --- missing before it?")
        return super().construct_mapping(node, deep)


def _documents_by_kind(path: Path) -> dict[str, dict[str, dict[str, Any]]]:
    named: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in _REQUIRED}
    for number, document in enumerate(_documents(path), start=1):
        if not isinstance(document, dict) or not isinstance(document.get("kind"), str):
            raise ToolsFileError(path, f"document {number}: kind", "give source, tool or toolset")
        kind, name = document["kind"], document.get("name")
        if kind not in _REQUIRED:
            continue  # Toolbox has further kinds, and checks them itself
        if not isinstance(name, str):
            raise ToolsFileError(path, f"document {number}: name", f"every {kind} needs one")
        if name in named[kind]:
            raise ToolsFileError(path, f"{kind} {name!r}: name", f"another {kind} has it")
        for field in _REQUIRED[kind]:
            if not isinstance(document.get(field), list if field == "tools" else str):
                form = "a list" if field == "tools" else "text"
                raise ToolsFileError(path, f"{kind} {name!r}: {field}", f"it is missing, or not {form}")
        named[kind][name] = document
    return named


def _documents(path: Path) -> list[Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ToolsFileError(path, "size", f"the limit is {MAX_FILE_BYTES:,} bytes")
    try:
        check_quotes(text := path.read_text(encoding="utf-8-sig"))
        return [each for each in yaml.load_all(text, _NoRepeatedKeys) if each]
    except UnicodeDecodeError:
        raise ToolsFileError(path, "encoding", "save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, which may hold a password
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ToolsFileError(path, f"line {line}", str(error.problem)) from None
    except RecursionError:
        raise ToolsFileError(path, "nesting", "it goes too deep. Look for brackets that repeat") from None
    except yaml.YAMLError:
        raise ToolsFileError(path, "encoding", "it holds a control character") from None


def _entry(tool: dict[str, Any], source: dict[str, Any], project: Path) -> ToolEntry:
    is_described = bool(source) and source_path(project, source["name"]).is_file()
    connected = is_described and tool["type"] in ("postgres-execute-sql", "mysql-execute-sql")
    raw_sql = connected or tool["type"] == "postgres-execute-sql"
    statement = str(tool.get("statement", ""))
    lists_tables = tool["type"].endswith("list-tables")
    only_reads = raw_sql or lists_tables or _only_reads(tool, source)
    lists = [tool.get(key) for key in ("parameters", "templateParameters") if isinstance(tool.get(key), list)]
    declared = [each for listed in lists for each in listed or [] if isinstance(each, dict)]
    options = source.get("queryParams")
    return ToolEntry(
        source=tool.get("source", ""),
        raw_sql=raw_sql,
        is_a_query=only_reads or statement.lstrip().lower().startswith("select"),
        only_reads=only_reads,
        describes=lists_tables or bool(_READS_CATALOG.search(statement)),
        unguardable="" if raw_sql else _unguardable(tool),
        parameters={"sql": {}} if raw_sql else {str(each.get("name")): each for each in declared},
        connected=connected,
        limits_session=isinstance(options, dict) and not _TIME_LIMITS.isdisjoint(options),
    )


def _only_reads(tool: dict[str, Any], source: dict[str, Any]) -> bool:
    """Whether a tool is known not to write. A SELECT is not enough, as it may call a function that does."""
    annotations = tool.get("annotations")
    if isinstance(annotations, dict) and "readOnlyHint" in annotations:
        return annotations["readOnlyHint"] is True
    if tool["type"] == "http":
        return tool.get("method") == "GET"
    statement = str(tool.get("statement", ""))
    is_sqlite_select = tool["type"] == "sqlite-sql" and re.fullmatch(r"(?is)\s*select\b[^;]*;?\s*", statement)
    is_a_preview = tool["name"].startswith("preview-")
    return bool(source.get("user") == _READER or is_a_preview or is_sqlite_select or cannot_write(statement))


def _unguardable(tool: dict[str, Any]) -> str:
    if "-execute-" in tool["type"]:
        return (
            f"type: {tool['type']} runs a model's own queries, and the guard reads only PostgreSQL, "
            "and MySQL that `huddle connect` has set up"
        )
    for parameter in tool.get("templateParameters") or []:
        harmless = isinstance(parameter, dict) and (
            parameter.get("type") in ("integer", "float", "boolean")
            or parameter.get("escape")
            or _anchored(parameter.get("allowedValues"))
        )
        if not harmless:
            return (
                "templateParameters: these paste a model's text into SQL. Use parameters, `escape`, "
                "or allowedValues such as ^(price|name)$"
            )
    return ""


def _anchored(patterns: object) -> bool:
    """Whether every pattern has ^ and $. Toolbox lets one without them match anywhere in the value."""
    listed = patterns if isinstance(patterns, list) else []
    return bool(listed) and all(str(each).startswith("^") and str(each).endswith("$") for each in listed)
