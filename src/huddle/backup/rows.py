"""A project's rows in Huddle's own database. They travel by COPY, since the project gets a new id."""

from select import select
from uuid import uuid4
from zipfile import ZipFile

import psycopg
from psycopg.sql import SQL, Composed, Identifier, quote

from huddle.backup.archive import Manifest
from huddle.database.projects import Connection, schema_of
from huddle.domains import DOMAINS
from huddle.settings import get_settings
from huddle.turn.store import thread_namespace

_LINKS = "thread IN (SELECT thread_id FROM threads)"
_CHARTS = {
    "huddle_meta.charts": f"id IN (SELECT chart FROM huddle_meta.chart_threads WHERE {_LINKS})",
    "huddle_meta.chart_threads": _LINKS,
}
_WRITES = "WITH writes AS (SELECT value ->> 'result' AS result FROM store WHERE prefix LIKE '%.writes')"
_CARRIED = [domain.carried for domain in DOMAINS if domain.carried]
_OF_DOMAINS = {table: condition for each in _CARRIED for table, condition in each.rows.items()}


def save_rows(database: Connection, project: str, archive: ZipFile, manifest: Manifest) -> None:
    """Write the project's rows to the archive, all from one snapshot."""
    with database.transaction():
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        for table, condition in _open_tables(database, project).items():
            columns = manifest.tables[table] = list(_columns(database, table))
            query = SQL("COPY ({} SELECT {} FROM {} WHERE {}) TO STDOUT")
            with (
                archive.open(f"tables/{table}", "w", force_zip64=True) as part,
                database.cursor().copy(
                    query.format(SQL(_WRITES), listed(columns), SQL(table), SQL(condition))
                ) as copy,
            ):
                for row in copy:
                    part.write(row)
        manifest.threads = database.execute("SELECT count(*) FROM threads").fetchall()[0][0]


def load_rows(database: Connection, project: str, archive: ZipFile, manifest: Manifest) -> None:
    """Add the archive's rows to a project that has no threads, in the caller's transaction."""
    tables = _open_tables(database, project)
    for table, columns in manifest.tables.items():
        if table not in tables or not _columns(database, table).keys() >= set(columns):
            raise ValueError(f"The backup's {table} is from Huddle {manifest.huddle}. Upgrade this Huddle.")
    for table in tables:
        if "." in table:  # other projects share it, so its rows wait in a temporary table
            database.execute(
                f"CREATE TABLE {_staged(table)} (LIKE {table} INCLUDING DEFAULTS INCLUDING IDENTITY)"
            )
        if table in manifest.tables:
            query = SQL("COPY {} ({}) FROM STDIN").format(SQL(_staged(table)), listed(manifest.tables[table]))
            with archive.open(f"tables/{table}") as part, database.cursor().copy(query) as copy:
                while block := part.read(1 << 16):
                    copy.write(block)
                    while database.pgconn.flush():  # or libpq would hold all that Postgres has yet to take
                        select([], [database], [])
    _rename_threads_in_use(database, project, [table for table in tables if "." not in table])
    for table in (each for each in tables if each.startswith("huddle_meta.")):
        _merge(database, table, project)
    for carried in _CARRIED:
        try:
            database.execute(carried.merge.read_bytes())
        except psycopg.DatabaseError as error:  # its own text ends in a trace of the SQL
            raise ValueError(error.diag.message_primary or str(error)) from None


def listed(names: list[str]) -> Composed:
    return SQL(", ").join(map(Identifier, names))


def _open_tables(database: Connection, project: str) -> dict[str, str]:
    """Enter the project's schema. Returns each table that a backup holds, and the condition on its rows."""
    database.execute(f"SET LOCAL search_path = {schema_of(project)}; SET LOCAL DateStyle = ISO")
    own = database.execute(
        "SELECT quote_ident(tablename) FROM pg_tables "
        "WHERE schemaname = current_schema AND tablename NOT LIKE '%migrations' ORDER BY 1"
    )
    shared = database.execute(
        "SELECT 'huddle_meta.' || quote_ident(table_name) FROM information_schema.columns "
        "WHERE table_schema = 'huddle_meta' AND column_name = 'project' ORDER BY 1"
    )
    is_ours = f"project = {quote(_label(project))}"
    return (
        {table: "true" for (table,) in own} | _CHARTS | {table: is_ours for (table,) in shared} | _OF_DOMAINS
    )


def _label(project: str) -> str:
    """What the project's rows have in a `project` column. See `current_project`."""
    return "" if get_settings().database_url else project


def _columns(database: Connection, table: str) -> dict[str, str]:
    """A table's columns and their types, but for those that Postgres fills itself."""
    query = (
        "SELECT attname, atttypid::regtype::text FROM pg_attribute WHERE attrelid = %s::regclass "
        "AND attnum > 0 AND NOT attisdropped AND attidentity = '' AND attgenerated = '' ORDER BY attnum"
    )
    return dict(database.execute(query, [table]).fetchall())


def _staged(table: str) -> str:
    return f"pg_temp.{table.partition('.')[2]}" if "." in table else table


def _merge(database: Connection, table: str, project: str) -> None:
    """Add a staged table's rows as this project's. One whose `id` another project has gets a new one."""
    columns, staged = _columns(database, table), _staged(table)
    if "project" in columns:
        database.execute(f"UPDATE {staged} SET project = %s", [_label(project)])
        if (kind := columns.get("id")) in ("text", "uuid"):
            database.execute(
                f"UPDATE {staged} AS ours SET id = replace(gen_random_uuid()::text, '-', '')::{kind} "
                f"FROM {table} AS theirs WHERE theirs.id = ours.id AND theirs.project <> ours.project"
            )
    query = SQL("INSERT INTO {0} ({1}) SELECT {1} FROM {2} ON CONFLICT DO NOTHING")
    database.execute(query.format(SQL(table), listed(list(columns)), SQL(staged)))


def _rename_threads_in_use(database: Connection, project: str, tables: list[str]) -> None:
    """Give a new id to each thread that another project here has too.

    Charts belong to a thread's id, so otherwise deleting one of the two would delete the other's.
    """
    others = database.execute(
        "SELECT quote_ident(schemaname) FROM pg_tables "
        "WHERE tablename = 'threads' AND starts_with(schemaname, %s) AND schemaname <> %s",
        [schema_of(""), schema_of(project)],
    )
    in_use = " OR ".join(f"thread_id IN (SELECT thread_id FROM {schema}.threads)" for (schema,) in others)
    found = database.execute(f"SELECT thread_id, metadata ->> 'owner' FROM threads WHERE {in_use or 'false'}")
    by_thread = [table for table in tables if "thread_id" in _columns(database, table)]
    for old, owner in found:
        names = [str(uuid4()), old]
        for table in by_thread:
            database.execute(f"UPDATE {table} SET thread_id = %s WHERE thread_id = %s", names)
        database.execute("UPDATE pg_temp.chart_threads SET thread = %s WHERE thread = %s", names)
        database.execute(
            "UPDATE checkpoints "
            "SET metadata = jsonb_set(metadata, '{thread_id}', to_jsonb(thread_id), false) "
            "WHERE thread_id = %s",
            names[:1],
        )
        for user in {"", owner or ""}:
            after, before = (".".join(thread_namespace(user, name)) for name in names)
            move = "UPDATE store SET prefix = replace(prefix, %s, %s) WHERE prefix LIKE %s"
            database.execute(move, [before, after, f"{before}.%"], prepare=False)
