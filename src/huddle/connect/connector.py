"""One run of `huddle connect`, from what was given to the files of a project."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psycopg
import yaml

from huddle.connect.address import Address, LoginRefused, is_address, read_address
from huddle.connect.copies import copy_files, grant_reading, own_database
from huddle.connect.dbt.importer import Importer
from huddle.connect.dbt.project import DbtProject, read_project
from huddle.connect.entries import variable, with_copied_source, with_live_source
from huddle.connect.files.raw_table import About, Listener
from huddle.connect.keys import infer_keys
from huddle.connect.mysql import MysqlReader, reading_mysql
from huddle.connect.postgres import PostgresReader, reading_postgres
from huddle.connect.project import Project, joined_origin, source_name
from huddle.connect.reader import Reader, look_through, note_what_views_read, with_left_out
from huddle.connect.source_file import (
    as_plain,
    last_found_path,
    last_imported_path,
    source_text,
    with_definitions,
)
from huddle.database.copies import is_surely_owned, left_behind, ownerless
from huddle.database.roles import COPY_PREFIX, chosen_passwords
from huddle.domains import ROLES
from huddle.settings import get_settings
from huddle.sql.catalog import Catalog, check_leave_out
from huddle.sql.lookup.definitions import mistakes_in
from huddle.sql.origins import Origin, origins_in, stamps
from huddle.sql.source_files import Options, SourceFile, ValuesFile, source_path, values_path
from huddle.stack import StackError
from huddle.stack.hold import hold_database
from huddle.stack.toolbox import prepare_database, try_source
from huddle.team.loader import outdated_examples
from huddle.typed_yaml import mistake_at, read_file

_VALUES_HEADER = (
    "# Sampled by `huddle connect`. A prompt lists `categories` and `period`; `values` only when a question "
    "names them.\n"
)
_OPENERS: dict[str, Callable[[Address], AbstractContextManager[PostgresReader | MysqlReader]]] = {
    "postgres": reading_postgres,
    "mysql": reading_mysql,
}
_PASSWORD_VARIABLES = {"postgres": "PGPASSWORD", "mysql": "MYSQL_PWD"}


@dataclass(frozen=True)
class Request:
    sources: list[str]  # one URL, or files and folders
    name: str = ""
    leave_out: list[str] = field(default_factory=list)
    values: bool | None = None
    options: Options = field(default_factory=Options)
    only_for: str = ""  # the file or sheet that the options are for
    replaces: bool = False  # the files take the place of the source's, and do not join them
    dbt: str = ""  # the folder of a dbt project


@dataclass(frozen=True)
class Connected:
    catalog: Catalog
    is_live: bool
    safer_login: list[str]  # the statements that make one, if this login can write
    warnings: list[str]


@dataclass(frozen=True)
class Connector:
    project: Project
    starters: dict[str, str]  # the files that make a folder a project
    listener: Listener
    ask_password: Callable[[Address], str]  # gives an empty one if nobody can be asked

    def connect(self, request: Request) -> Connected:
        """Add the request's database or files to the project. If it gives none, refresh the named source."""
        with self.project.locked(self.listener.say):
            connected = self._connect(request)
        stale = outdated_examples(self.project.specialists().values(), connected.catalog)
        path = source_path(self.project.folder, connected.catalog.name)
        broken = [
            f"{mistake_at(path, (kind, name), problem)} Until that is corrected, the source is not queried."
            for kind, name, problem in mistakes_in(connected.catalog)
        ]
        return replace(connected, warnings=[*connected.warnings, *stale, *broken])

    def _connect(self, request: Request) -> Connected:
        sources = request.sources or self._file(request.name).origin
        if not sources:
            raise ValueError(
                f"{source_path(Path(), request.name)} does not say where it is `from`. Give the source."
            )
        if any(map(is_address, sources)) and len(sources) > 1:
            raise ValueError("Connect one database at a time. Only files can be given together.")
        address = read_address(sources[0]) if is_address(sources[0]) else None
        origin = [address.without_password] if address else [self._relative(Path(each)) for each in sources]
        if not address:
            origins_in([self.project.folder / each for each in origin])  # raises if one cannot be read
        name = source_name(self.project, request.name, origin)
        file = self._file(name)
        earlier = file.origin
        if file.is_a_copy and not (address or request.replaces):
            origin = joined_origin(self.project.folder, earlier, origin)
        file.origin, file.dialect = origin, address.dialect if address else "postgres"
        file.leave_out = list(dict.fromkeys([*file.leave_out, *request.leave_out]))
        file.values = file.values if request.values is None else request.values
        file.reading = file.reading.updated(request.options, request.only_for)
        file.dbt = self._relative(Path(request.dbt)) if request.dbt else file.dbt
        dbt = read_project(self.project.folder / file.dbt) if file.dbt else DbtProject()
        if address:
            return self._live(name, file, dbt, address, earlier if request.sources else None)
        return self._copied(name, file, dbt, origins_in([self.project.folder / each for each in origin]))

    def _live(
        self, name: str, file: SourceFile, dbt: DbtProject, address: Address, replaced: list[str] | None
    ) -> Connected:
        """Add a database that is queried in place, and write its files into the project.

        `replaced` is the source's earlier `origin` if the user gave a URL, and otherwise None.
        """
        with self._logged_in(name, address) as (address, reader):
            catalog, texts = self._describe(name, file, dbt, reader, {})
            fields, warnings = reader.source_fields(), reader.warnings(catalog)
            safer_login = reader.safer_login(catalog) if reader.can_write else []
        login = {"HOST": address.host, "PORT": str(address.port), "DATABASE": address.database}
        login |= {"USER": address.user, "PASSWORD": address.password}
        options = None
        if replaced is not None:
            options = [key for each in replaced if is_address(each) for key in read_address(each).options]
        tools = with_live_source(self.project.tools_text(), name, address.dialect, fields, options)
        self._try_toolbox(name, tools, login, {})
        self._write(catalog, texts, tools, login)
        return Connected(catalog, True, safer_login, warnings)

    def _try_toolbox(self, name: str, tools: str, login: dict[str, str], stack: dict[str, str]) -> None:
        """Check that Toolbox can log in too. Its own drivers can fail where Python's did not."""
        if get_settings().toolbox_url:  # it runs elsewhere
            return
        variables = {variable(name, part): value for part, value in login.items() if value}
        try:
            try_source(tools, name, stack | variables, self.project.folder / "tools.yaml")
        except StackError as error:
            said = str(error).rpartition("It said:\n")[2]
            raise ValueError(f"Toolbox cannot connect to {name}, so nothing was changed. {said}") from None

    @contextmanager
    def _logged_in(
        self, name: str, address: Address
    ) -> Iterator[tuple[Address, PostgresReader | MysqlReader]]:
        """Log in to a database, asking for a password if needed, and yield the address used and a reader.

        A stored password is sent only to the server, and for the user, that it was stored for.
        """
        is_the_same = all(
            self.project.stored(name, part) == value
            for part, value in (("HOST", address.host), ("PORT", str(address.port)), ("USER", address.user))
        )
        stored = self.project.stored(name, "PASSWORD") if is_the_same else ""
        variable = _PASSWORD_VARIABLES[address.dialect]
        known = stored or os.getenv(variable, "")
        opening = _OPENERS[address.dialect]
        with ExitStack() as held:
            try:
                tried = replace(address, password=address.password or known)
                reader = held.enter_context(opening(tried))
            except LoginRefused as error:
                if address.password or not (typed := self.ask_password(address)):
                    cure = f"Give the right password in the URL, or in {variable}."
                    raise ValueError(f"{error}\n{cure}") from None
                tried = replace(address, password=typed)
                reader = held.enter_context(opening(tried))
            yield tried, reader

    def _copied(self, name: str, file: SourceFile, dbt: DbtProject, origins: list[Origin]) -> Connected:
        folder, settings = self.project.folder, get_settings()
        tools = with_copied_source(self.project.tools_text(), name)
        earlier, password = self.project.stored(name, "DATABASE"), self.project.stored(name, "PASSWORD")
        with hold_database(settings) as url, psycopg.connect(url, autocommit=True) as cluster:
            database = earlier
            if not (password and is_surely_owned(cluster, earlier, folder)):
                database, password = COPY_PREFIX + secrets.token_hex(8), secrets.token_hex(24)
            login = {"DATABASE": database, "USER": database, "PASSWORD": password}
            with own_database(url, folder, database, password) as connection:
                if settings.database_url:  # whose server may not let the copy's login in
                    stack = prepare_database(url, chosen_passwords(ROLES, settings))
                    self._try_toolbox(name, tools, login, stack)
                as_read = stamps(folder, origins)
                copied = copy_files(connection, origins, file, self.listener)
                reader = PostgresReader(connection, may_scan=True)
                views = {table: about.definition for table, about in copied.items() if about.definition}
                note_what_views_read(reader.tables, views)
                for table, about in copied.items():
                    reader.tables[table].skipped = _skipped(about, file)
                catalog, texts = self._describe(name, file, dbt, reader, as_read)
                grant_reading(connection, catalog)
            self._write(catalog, texts, tools, login)
            if left := ownerless(cluster).get(earlier):
                self.listener.say(left_behind(earlier, left))
        return Connected(catalog, False, [], [])

    def _describe(
        self, name: str, file: SourceFile, dbt: DbtProject, reader: Reader, files: dict[str, str]
    ) -> tuple[Catalog, dict[Path, str]]:
        """Sample a source's tables, and return its catalog and the text of each file to write for it."""
        path, deleted = source_path(self.project.folder, name), self._deleted(name, file)
        file.namespace = reader.namespace
        found = {table: about for table, about in reader.tables.items() if about.columns}
        file.tables = with_left_out(file, found)
        if not found:
            raise ValueError(
                "That login can read no table there. Grant it SELECT on those that Huddle should know."
            )
        check_leave_out(file, f"{path.name}: leave_out" if path.exists() else "--leave-out")
        hidden = file.model_copy(update={"leave_out": [*file.leave_out, *deleted]})
        values, looked = look_through(reader, Catalog(name, hidden, ValuesFile()), self.listener.progress)
        values.files = files
        infer_keys(file.tables, looked)
        imports = file.dbt or last_imported_path(path).exists()
        importer = Importer(dbt, Catalog(name, hidden, ValuesFile()), reader) if imports else None
        text = source_text(path, file, self.listener.say)
        catalog = Catalog(name, SourceFile.model_validate(yaml.load(text, yaml.CBaseLoader)), values)
        if not catalog.tables:
            raise ValueError("Every table is left out.")
        texts = {path: text, last_found_path(path): json.dumps(as_plain(file.tables))}
        if importer:
            catalog, changed = self._imported(importer, catalog, values, text)
            texts |= changed
        sampled = yaml.dump(
            values.model_dump(exclude_defaults=True),
            Dumper=yaml.CSafeDumper,
            default_flow_style=None,
            allow_unicode=True,
            sort_keys=False,
        )
        return catalog, {values_path(self.project.folder, name): _VALUES_HEADER + sampled, **texts}

    def _imported(
        self, importer: Importer, catalog: Catalog, values: ValuesFile, text: str
    ) -> tuple[Catalog, dict[Path, str]]:
        """Add dbt's definitions to a catalog, and to the `text` of its file."""
        path, last = source_path(self.project.folder, catalog.name), SourceFile()
        if path.exists() and last_imported_path(path).exists():
            last = SourceFile.model_validate_json(last_imported_path(path).read_bytes())
        file, found = importer.definitions(catalog, last, self.listener.say)
        return Catalog(catalog.name, file, values), {
            path: with_definitions(text, catalog.file, file),
            last_imported_path(path): found.model_dump_json(exclude_defaults=True),
        }

    def _deleted(self, name: str, file: SourceFile) -> list[str]:
        """The tables and columns that the user deleted from the source's file since the last `connect`."""
        path = source_path(self.project.folder, name)
        if not (path.exists() and last_found_path(path).exists()):
            return []
        last = json.loads(last_found_path(path).read_bytes())
        kept = {table: file.tables[table].columns for table in last if table in file.tables}
        columns = [
            f"{table}.{each}" for table in kept for each in last[table]["columns"] if each not in kept[table]
        ]
        return [*(table for table in last if table not in kept), *columns]

    def _write(self, catalog: Catalog, texts: dict[Path, str], tools: str, login: dict[str, str]) -> None:
        for path, text in texts.items():
            self.project.write(path, text, private=path == values_path(self.project.folder, catalog.name))
        self.project.add(catalog, tools, login, self.starters)

    def _file(self, name: str) -> SourceFile:
        path = source_path(self.project.folder, name)
        return read_file(SourceFile, path) if path.exists() else SourceFile()

    def _relative(self, path: Path) -> str:
        folder = self.project.folder
        full = (folder / path.expanduser()).absolute()
        return str(full.relative_to(folder) if full.is_relative_to(folder) else full)


def _skipped(about: About, file: SourceFile) -> list[str]:
    """The notes on a table's skipped lines, to be saved in the source's file.

    If the user keeps any data private, the lines' content is omitted, since the file may be shared.
    """
    is_private = file.leave_out or not file.values
    return [(line.partition(": ")[0] if is_private else line)[:300] for line in about.skipped]
