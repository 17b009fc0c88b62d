"""Name a connected source and add it to a project's files, keeping what the user has written in them."""

import fcntl
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from dotenv import dotenv_values, set_key, unset_key

from huddle.connect.address import is_address, read_address
from huddle.connect.entries import entries_in, variable
from huddle.locks import make_private, replace_text, write_private
from huddle.settings import shipped_file
from huddle.sql.catalog import Catalog
from huddle.sql.source_files import FOLDER, SourceFile, source_path
from huddle.team.loader import shipped_specialists, specialists_in
from huddle.team.roster import RESERVED_NAMES
from huddle.team.specialist import NAME, NAME_RULE
from huddle.typed_yaml import read_file

_PRIVATE = (".env", f"{FOLDER}/*.values.yaml", f"{FOLDER}/.*.found.json")
_NAMES_IN_DESCRIPTION = 12

_ENV = """\
# Settings and passwords. This file stays out of git.
# With no key, a small model answers on this machine. For a stronger one, set a key:
#OPENAI_API_KEY=
#HUDDLE_MODEL=
"""
_TEAM = """\
---
built_in: [chart, python]  # which of Huddle's own specialists join those in specialists/
---
"""
_PROMPT = (
    "You answer from the {name} database. Use only the tables and columns that are listed, "
    "and let the database do the arithmetic. Select only the few columns that the question asks for."
)
_EXAMPLES = """\
# Questions with SQL that you have checked teach the model the most:
# examples:
# - question: How many rows are there?
#   sql: SELECT count(*) FROM ...
"""


@dataclass(frozen=True)
class Project:
    folder: Path

    @contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        """Wait until no other command is changing the project. The lock is on the folder, not a file."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("Waiting for another command that is changing this project.")
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def stored(self, source: str, part: str) -> str:
        return dotenv_values(self.folder / ".env", encoding="utf-8-sig").get(variable(source, part)) or ""

    def forget_login(self, source: str) -> None:
        path = self.folder / ".env"
        names = {variable(source, part) for part in ("HOST", "PORT", "DATABASE", "USER", "PASSWORD")}
        for name in names.intersection(dotenv_values(path, encoding="utf-8-sig")):
            unset_key(path, name, follow_symlinks=True)

    def tools_text(self) -> str:
        """The text of the project's tools.yaml, or else of the built-in file. "" for a new project."""
        own, team = self.folder / "tools.yaml", self.folder / "team.md"
        if own.exists():
            return own.read_text(encoding="utf-8-sig")
        is_bare = team.exists() and team.read_bytes() == _TEAM.encode()
        if not (self.folder / "langgraph.json").exists() or (is_bare and not self.specialists()):
            return ""
        return shipped_file("tools.yaml").read_text(encoding="utf-8")

    def specialists(self) -> dict[str, Path]:
        folder = self.folder / "specialists"
        return specialists_in(folder) if folder.is_dir() else {}

    def add(self, catalog: Catalog, tools: str, login: dict[str, str], starters: dict[str, str]) -> None:
        """Add a source. `login` goes to `.env`, and `starters` are the files for a new project."""
        if not (self.folder / "langgraph.json").exists():
            for file, text in {**starters, "team.md": _TEAM, "suite.yaml": _suite(catalog)}.items():
                self._create(file, text)
        for file in (".gitignore", ".dockerignore"):
            self._ignore(self.folder / file)
        self._store(catalog.name, login)
        self.write("tools.yaml", tools)
        if not any(path.stem.lower() == catalog.name for path in self.folder.glob("specialists/*")):
            self._create(f"specialists/{catalog.name}.md", first_specialist(catalog))

    def write(self, file: str | Path, text: str, *, private: bool = False) -> None:
        replace_text(self.folder / file, text, private=private)

    def _create(self, file: str, text: str) -> None:
        if not (self.folder / file).exists():
            self.write(file, text)

    def _ignore(self, path: Path) -> None:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
        if missing := [pattern for pattern in _PRIVATE if pattern not in lines]:
            self.write(path, "\n".join([*lines, *missing, ""]))

    def _store(self, source: str, login: dict[str, str]) -> None:
        path = self.folder / ".env"
        if not path.exists():
            write_private(path, _ENV)
        for part, value in login.items():
            if self.stored(source, part) != value:
                # python-dotenv expands ${...} even in quotes, and has no escape for it but this.
                set_key(path, variable(source, part), value.replace("${", "${:-$}{"), follow_symlinks=True)
        make_private(path)


def first_specialist(catalog: Catalog) -> str:
    tables = _main_tables(catalog)
    names = [catalog.place(table)[1] for table in tables]
    if len(tables) < 3:
        names += [column for table in tables for column in catalog.tables[table].columns]
    about = ", ".join(list(dict.fromkeys(names))[:_NAMES_IN_DESCRIPTION]).replace("_", " ")
    fields = {
        "description": f"Any question about the {catalog.name} data: {about}",
        "tools": [f"query-{catalog.name}"],
    }
    matter = yaml.safe_dump(fields, default_flow_style=None, allow_unicode=True, width=1000)
    return f"---\n{matter}{_EXAMPLES}---\n{_PROMPT.format(name=catalog.name)}\n"


def connected_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob(f"{FOLDER}/*.yaml") if NAME.fullmatch(path.stem))


def source_name(project: Project, given: str, origin: list[str]) -> str:
    folder, tools = project.folder, {(each.kind, each.name) for each in entries_in(project.tools_text())}
    known = {
        name: read_file(SourceFile, source_path(folder, name)).origin for name in connected_names(folder)
    }
    if not given and (same := [name for name in known if _is_same_source(known[name], origin)]):
        return same[0]
    built_in = {*RESERVED_NAMES, "readme", *shipped_specialists()}
    name = given or _plain(_title(folder, origin))
    if not given and name in built_in:
        name += "-data"
    if not given and name in known and _tenant(origin) not in ("", _tenant(known[name])):
        name = _plain(f"{name[:13]}-{_tenant(origin)}")
    if not NAME.fullmatch(name):
        raise ValueError(f"--name: {NAME_RULE}.")
    if given in known:
        if ("source", name) in tools and _kind(known[name]) != _kind(origin):
            raise ValueError(
                f"{name} is another kind of source. Give another --name, or run `huddle disconnect {name}`."
            )
        return name
    taken = {*built_in, *known, *(path.stem.lower() for path in folder.glob("specialists/*"))}
    is_in_tools = {("source", name), ("tool", f"query-{name}")} & tools
    if is_in_tools or name.replace("-", "_") in {each.replace("-", "_") for each in taken}:
        change = "add to that source" if _kind(origin) == "files" else "replace that source's login"
        replacing = f", or --name {name} to {change}" if name in known else ""
        raise ValueError(
            f"This project already has something named {name}. Give another with --name{replacing}."
        )
    return name


def joined_origin(folder: Path, earlier: list[str], given: list[str]) -> list[str]:
    """Merge a source's earlier file paths with `given`, dropping files that are gone or replaced by name."""
    names = {Path(each).stem for each in given if each not in earlier}
    kept = [each for each in earlier if (folder / each).exists() and Path(each).stem not in names]
    return list(dict.fromkeys([*kept, *given]))


def _main_tables(catalog: Catalog) -> list[str]:
    return sorted(catalog.tables, key=lambda table: -len(catalog.neighbours[table]))


def _suite(catalog: Catalog) -> str:
    cases = [
        {
            "question": f"How many rows does {catalog.place(table)[1]} have?",
            "source": catalog.name,
            "expect_sql": f"SELECT count(*) FROM {catalog.written(table)}",
        }
        for table in _main_tables(catalog)[:3]
    ]
    header = (
        "# Cases for `huddle compare`. These are only starters: replace them with your users' questions.\n"
    )
    return header + yaml.safe_dump(cases, sort_keys=False, allow_unicode=True, width=1000)


def _title(folder: Path, origin: list[str]) -> str:
    if is_address(origin[0]):
        return read_address(origin[0]).database
    return (folder / origin[0]).resolve().stem if len(origin) == 1 else ""


def _plain(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9_]+", "-", letters))[:34].strip("-") or "data"


def _kind(origin: list[str]) -> str:
    return read_address(origin[0]).dialect if origin and is_address(origin[0]) else "files"


def _tenant(origin: list[str]) -> str:
    """The PROJECT of a login like USER.PROJECT, which shared poolers such as Supabase's take."""
    return "" if _kind(origin) == "files" else read_address(origin[0]).user.partition(".")[2]


def _is_same_source(first: list[str], second: list[str]) -> bool:
    """Whether two origins are one source: one has all the other's files, or the database and user match."""
    if "files" in (_kind(first), _kind(second)):
        return bool(first) and (set(first) <= set(second) or set(second) <= set(first))
    one, other = read_address(first[0]), read_address(second[0])
    return all(getattr(one, part) == getattr(other, part) for part in ("host", "port", "database", "user"))
