"""Write what was found into a source's file, and keep whatever the user has changed there.

The last findings are kept beside it. Where the file differs from those, the difference is the user's.
"""

import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from huddle.sql.source_files import SECTIONS, SourceFile, Table

_HEADER = """\
# What the model is told of this source. `huddle connect` refreshes it, and keeps your edits.
#   notes      What your words mean, such as "Revenue is net of tax". A table or a column may have a `note`.
#   leave_out  Tables and columns that the model may neither see nor query: [payroll, customer.email].
#   values     With false, no sampled value or date goes to the model.
#   functions  Further SQL functions to allow: ["st_*"].
#   metrics    Figures with one meaning: {net_revenue: {sql: "sum(orders.total)", where: "orders.paid"}}.
#              `dimensions`, `filters` and `fiscal_year_starts` name groups, conditions and the year's start.
# Correct any key or link that is marked `inferred`: a lookup's joins rest on them.
"""
_WIDTH = 100_000


def last_found_path(path: Path) -> Path:
    return path.with_name(f".{path.stem}.found.json")


def last_imported_path(path: Path) -> Path:
    return path.with_name(f".{path.stem}.dbt.found.json")


def as_plain(tables: dict[str, Table]) -> dict[str, Any]:
    return {name: table.model_dump(by_alias=True, exclude_defaults=True) for name, table in tables.items()}


def new_source_text(file: SourceFile) -> str:
    settings = {
        key: value for key, value in _settings(file).items() if key not in ("reading", "dbt") or value
    }
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": _WIDTH}
    fields = {**settings, "tables": as_plain(file.tables)}
    return _HEADER + str(yaml.dump(fields, Dumper=yaml.CSafeDumper, default_flow_style=None, **options))


def source_text(path: Path, file: SourceFile, say: Callable[[str], None]) -> str:
    """The new text of a source's file: the settings and tables in `file`, merged with the user's edits."""
    if not path.exists():
        return new_source_text(file)
    settings, found = _settings(file), as_plain(file.tables)
    editor = _editor()
    text, last_path = path.read_text(encoding="utf-8-sig"), last_found_path(path)
    last = json.loads(last_path.read_bytes()) if last_path.exists() else None
    before = SourceFile.model_validate(yaml.load(text, yaml.CBaseLoader) or {})
    is_all_there = list(before.tables) == list(found) and all(
        list(table.columns) == list(found[name]["columns"]) for name, table in before.tables.items()
    )
    if last == found and is_all_there and before.model_copy(update={"tables": file.tables}) == file:
        return text  # which spares a big file the slow editor
    ours = editor.load(text) or CommentedMap()
    deleted: list[str] = []
    _merge_named(ours.setdefault("tables", CommentedMap()), last, found, "", deleted, say)
    settings["leave_out"] = list(dict.fromkeys([*file.leave_out, *deleted]))
    unchanged = _settings(before)
    for key, value in settings.items():
        if value != unchanged[key]:
            ours[key] = _styled(value)
    return _dumped(editor, ours)


def with_definitions(text: str, before: SourceFile, file: SourceFile) -> str:
    """The text of `before`, changed only where the definitions in `file` differ."""
    if before == file:
        return text
    editor = _editor()
    ours = editor.load(text)
    for section in (*SECTIONS, "not_imported"):
        was, now = getattr(before, section), getattr(file, section)
        if was == now:
            continue
        if not ours.get(section):
            ours.pop(section, None)
            ours.insert(list(ours).index("tables"), section, CommentedMap())
        for key in [key for key in ours[section] if str(key) not in now]:
            del ours[section][key]
        for name, entry in now.items():
            if entry != was.get(name):
                ours[section][name] = (
                    entry if isinstance(entry, str) else entry.model_dump(exclude_defaults=True)
                )
        if not now:
            del ours[section]
    return _dumped(editor, ours)


def _editor() -> YAML:
    editor = YAML()
    editor.preserve_quotes, editor.width = True, _WIDTH
    return editor


def _dumped(editor: YAML, content: Any) -> str:
    output = io.StringIO()
    editor.dump(content, output)
    return output.getvalue()


def _settings(file: SourceFile) -> dict[str, Any]:
    settings = file.model_dump(
        by_alias=True, exclude={"tables", "reading", "fiscal_year_starts", "not_imported", *SECTIONS}
    )
    return settings | {"reading": file.reading.model_dump(by_alias=True, exclude_defaults=True)}


def _merge_named(
    ours: Any,
    last: Mapping[str, Any] | None,
    found: Mapping[str, Any],
    table: str,
    deleted: list[str],
    say: Callable[[str], None],
) -> None:
    """Merge the tables in `found`, or the columns if `table` is given, into the user's YAML `ours`.

    The names of any that the user had deleted are appended to `deleted`.
    """
    keys = {str(key): key for key in ours}
    for name in keys.keys() - found.keys():
        notes = _notes_in(ours.pop(keys[name]))
        say(f"{table}{name} is no longer in the source.{''.join(f' Its note was: {note}' for note in notes)}")
    for name, entry in found.items():
        if name in keys:
            _merge_entry(ours[keys[name]], (last or {}).get(name), entry, name, deleted, say)
        else:
            if name in (last or {}):
                deleted.append(f"{table}{name}")
            ours[DoubleQuotedScalarString(name) if not name.isidentifier() else name] = _styled(entry)


def _merge_entry(
    ours: Any,
    last: Mapping[str, Any] | None,
    found: Mapping[str, Any],
    name: str,
    deleted: list[str],
    say: Callable[[str], None],
) -> None:
    for field in dict.fromkeys([*found, *(last or {})]):
        was, now = (last or {}).get(field), found.get(field)
        if field == "columns":
            _merge_named(ours[field], was, found[field], f"{name}.", deleted, say)
        elif field in ("keys", "links"):
            listed = ours.get(field) or []
            kept = [item for item in listed if item in (now or []) or item not in (was or [])]
            added = [_styled(item) for item in now or [] if item not in (was or []) and item not in listed]
            if kept + added != listed:
                ours[field] = kept + added
        elif ours.get(field) != now and (field not in ("comment", "note") or ours.get(field) == was):
            if now is None:
                del ours[field]
            else:
                ours[field] = _styled(now)


def _notes_in(entry: Mapping[str, Any]) -> list[str]:
    columns = entry.get("columns") or {}
    return [str(each["note"]) for each in (entry, *columns.values()) if each.get("note")]


def _styled(value: Any) -> Any:
    """A value for ruamel, with lists and mappings of plain values on one line, as in a new file."""
    if not isinstance(value, dict | list):
        return value
    styled: Any
    if isinstance(value, dict):
        styled, items = (
            CommentedMap({key: _styled(item) for key, item in value.items()}),
            list(value.values()),
        )
    else:
        styled, items = CommentedSeq(map(_styled, value)), value
    if not any(isinstance(item, dict | list) for item in items):
        styled.fa.set_flow_style()
    return styled
