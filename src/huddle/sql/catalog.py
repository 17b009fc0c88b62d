"""What a model may know and query of a source: its files, less whatever the user has left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from pglast.keywords import RESERVED_KEYWORDS, TYPE_FUNC_NAME_KEYWORDS
from sqlglot import exp

from huddle.sql.guard import UnsafeSql
from huddle.sql.source_files import (
    MONTHS,
    SECTIONS,
    Definition,
    Seen,
    SourceFile,
    Table,
    ValuesFile,
    source_path,
    values_path,
)
from huddle.typed_yaml import file_version, read_file

RULED_ROW = "huddle_0"
CACHED_CATALOGS = 128  # the size of caches keyed by catalog; each edit of a source makes a new one

_TEXT = re.compile(r"text|char|enum|citext")
_NUMBER = re.compile(r"(?:big|small|tiny|medium)?int(?:eger)?\b|numeric|decimal|real|double|float|money")


class Catalog:
    def __init__(
        self, name: str, file: SourceFile, seen: ValuesFile, rows: Mapping[str, str] | None = None
    ) -> None:
        """For a user, `rows` has each table that is open, with the condition on `RULED_ROW` if it has one."""
        self.name, self.file, self.dialect, self.values, self.rows = name, file, file.dialect, seen, rows
        shown = {table: self._shown_columns(table) for table in file.tables if not self._is_hidden(table)}
        shown = {
            table: columns for table, columns in shown.items() if columns and (rows is None or table in rows)
        }
        self.tables = {table: _within(file.tables[table], shown[table], shown) for table in shown}
        self.stamps = seen.files
        self.metrics = file.metrics
        self.definitions: list[tuple[str, str, Definition]] = [
            (kind, name, own) for kind in SECTIONS for name, own in getattr(file, kind).items()
        ]
        self.fiscal_start = ["", *MONTHS].index(file.fiscal_year_starts)  # 0 if it is not known
        self._seen = seen.tables if file.values else {}

    def seen(self, table: str, column: str) -> Seen:
        return self._seen.get(table, {}).get(column) or Seen()

    def rule_for(self, table: str) -> str:
        return self.rows[table] if self.rows else ""

    @cached_property
    def is_ruled(self) -> bool:
        return any(map(self.rule_for, self.tables))

    @cached_property
    def known_values(self) -> set[str]:
        columns = ((table, column) for table, about in self.tables.items() for column in about.columns)
        return {value for table, column in columns for value in self.seen(table, column).known}

    def place(self, table: str) -> tuple[str, str]:
        """A table's schema and its bare name."""
        own = self.tables[table].namespace
        return (own, table.removeprefix(f"{own}.")) if own else (self.file.namespace, table)

    def quoted(self, name: str) -> str:
        """An identifier, in quotes only if it needs them."""
        if self.dialect == "mysql":
            return exp.to_identifier(name).sql("mysql")
        is_a_keyword = name in RESERVED_KEYWORDS or name in TYPE_FUNC_NAME_KEYWORDS
        is_plain = re.fullmatch(r"[^\W\d]\w*", name) and name == name.lower() and not is_a_keyword
        return name if is_plain else exp.to_identifier(name, quoted=True).sql("postgres")

    def written(self, table: str, *, in_full: bool = False) -> str:
        """A table's name as it is written in SQL, quoted and with its schema where needed."""
        place = self.place(table)
        return ".".join(map(self.quoted, place if in_full or self.tables[table].namespace else place[1:]))

    def tables_named(self, name: str) -> list[str]:
        """The tables, in any schema, that have this bare name."""
        return self._by_name.get(name.lower(), [])

    def resolve(self, schema: str, name: str) -> str:
        """Find the catalog's table for a name in a query. Raises UnsafeSql if it is unknown or ambiguous."""
        fitting = [
            table for table in self.tables_named(name) if schema.lower() in ("", self.place(table)[0].lower())
        ]
        exact = [table for table in fitting if self.place(table) == (schema or self.file.namespace, name)]
        at_home = [table for table in fitting if not self.tables[table].namespace]
        if len(found := exact or at_home or fitting) == 1:
            return found[0]
        if found:
            raise UnsafeSql(f"{name} could be {' or '.join(map(self.written, found))}. Say which.")
        near = [table for each in nearest(name, self._by_name) for table in self._by_name[each]]
        listed = ", ".join(map(self.written, near or list(self.tables)[:20]))
        raise UnsafeSql(f"There is no table {name}. {'The nearest are' if near else 'There are'}: {listed}.")

    @cached_property
    def neighbours(self) -> dict[str, list[str]]:
        """For each table, the tables linked to it in either direction."""
        found: dict[str, list[str]] = {table: [] for table in self.tables}
        for name, table in self.tables.items():
            for link in table.links:
                found[name].append(link.to)
                found[link.to].append(name)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for table in self.tables:
            found[self.place(table)[1].lower()].append(table)
        return dict(found)

    def _is_hidden(self, table: str) -> bool:
        """Whether a table is left out, or is a view that reads anything left out or deleted from the file."""
        pending, read = [table], set()
        while pending:
            if (each := pending.pop()) not in read:
                read.add(each)
                owner, _, column = (each, "", "") if each in self.file.tables else each.rpartition(".")
                if each == "*":
                    is_hidden = bool(self.file.leave_out)
                else:
                    known = self.file.tables.get(owner)
                    is_listed = known and (not column or column in known.columns)
                    is_hidden = not is_listed or self.file.leaves_out(owner, column)
                if is_hidden:
                    return True
                pending += self.file.tables[each].reads if each in self.file.tables else []
        return False

    def _shown_columns(self, table: str) -> list[str]:
        columns = list(self.file.tables[table].columns)
        return [each for each in columns if not (self.file.leave_out and self.file.leaves_out(table, each))]


_loaded: dict[Path, tuple[object, Catalog]] = {}


def load_catalog(project: Path, name: str) -> Catalog:
    """Load a connected source's catalog from its files, which are read again only when one has changed."""
    path, values = source_path(project, name), values_path(project, name)
    version = file_version(path), file_version(values)
    if path not in _loaded or _loaded[path][0] != version:
        file = read_file(SourceFile, path)
        check_leave_out(file, f"{path}: leave_out")
        seen = read_file(ValuesFile, values) if values.is_file() else ValuesFile()
        _loaded[path] = version, Catalog(name, file, seen)
    return _loaded[path][1]


def check_leave_out(file: SourceFile, where: str, *, wildcards_too: bool = False) -> None:
    """Refuse a `leave_out` name that matches nothing, since a typo would expose what it was meant to hide."""
    for pattern in file.leave_out:
        alone = file.model_copy(update={"leave_out": [pattern]})
        if (wildcards_too or "*" not in pattern) and not any(
            alone.leaves_out(name, column) for name, table in file.tables.items() for column in table.columns
        ):
            columns = [f"{name}.{column}" for name, table in file.tables.items() for column in table.columns]
            near = "".join(
                f" Did you mean {each}?" for each in nearest(pattern, [*file.tables, *columns])[:1]
            )
            raise ValueError(f"{where}: there is no table or table.column named {pattern!r}.{near}")


def nearest(wanted: str, known: Iterable[str], *, cutoff: float = 0.6) -> list[str]:
    """Up to five of `known` that resemble `wanted`, best first: by case, then spelling, then substring."""
    folded: dict[str, list[str]] = defaultdict(list)
    for each in known:
        folded[each.strip().casefold()].append(each)
    if (wanted := wanted.strip().casefold()) in folded:
        return list(dict.fromkeys(folded[wanted]))[:5]
    holding = [
        each for each in folded if min(len(each), len(wanted)) > 2 and (wanted in each or each in wanted)
    ]
    best = dict.fromkeys([*get_close_matches(wanted, folded, 5, cutoff), *sorted(holding, key=len)])
    return [folded[each][0] for each in best][:5]


def is_a_key(catalog: Catalog, table: str, column: str) -> bool:
    """Whether a column alone is its table's first key, or a link to another."""
    about = catalog.tables[table]
    return [column] in [*(each.columns for each in about.keys[:1]), *(each.columns for each in about.links)]


def is_text(column_type: str) -> bool:
    return bool(_TEXT.search(column_type)) and not column_type.endswith("]")


def is_number(column_type: str) -> bool:
    return bool(_NUMBER.match(column_type)) and not column_type.endswith("]")


def is_date(column_type: str) -> bool:
    return column_type.startswith(("date", "timestamp")) and not column_type.endswith(("]", "range"))


def words_of(name: str) -> list[str]:
    """The words of a name or a sentence, in lower case and in the singular."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower()
    words = re.findall(r"[^\W\d_]+|\d+", spaced)
    return [
        re.sub(r"(?<=\w\w[^su])s$|(?<=ss|ch|sh|us)es$", "", re.sub(r"(?<=\w\w)ies$", "y", w)) for w in words
    ]


def _within(table: Table, columns: list[str], shown: dict[str, list[str]]) -> Table:
    links = [
        link
        for link in table.links
        if set(link.columns) <= set(columns) and set(link.key) <= set(shown.get(link.to, []))
    ]
    keys = [key for key in table.keys if set(key.columns) <= set(columns)]
    kept = {name: table.columns[name] for name in columns}
    return table.model_copy(update={"columns": kept, "links": links, "keys": keys})
