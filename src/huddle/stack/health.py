"""Find the sources that are down, or whose tables no longer match their files."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from huddle.settings import get_settings, tools_file
from huddle.sql.access import catalog_of
from huddle.sql.config import toolbox_config
from huddle.sql.toolbox import call_toolbox, remote_tool
from huddle.stack.processes import listening
from huddle.stack.sources import documents_in
from huddle.tools.errors import DatabaseDown, ToolFailure

if TYPE_CHECKING:
    from huddle.sql.catalog import Catalog

_NAMES_SHOWN = 8
# These read only the database's own catalog, so they wait for no lock on a table.
_COLUMNS = {
    "postgres": (
        "SELECT nspname::text AS place, relname::text AS owner, attname::text AS name "
        "FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid "
        "JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace "
        "WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p', 'v', 'm', 'f') "
        "AND nspname !~ '^pg_' AND nspname <> 'information_schema' "
        "AND pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT')"
    ),
    "mysql": (
        "SELECT CAST(table_schema AS CHAR) AS place, CAST(table_name AS CHAR) AS owner, "
        "CAST(column_name AS CHAR) AS name FROM information_schema.columns WHERE table_schema = DATABASE()"
    ),
}


@dataclass(frozen=True)
class Fault:
    source: str
    state: Literal["down", "changed"]
    finding: str


async def source_faults(tools: Iterable[object], seconds: float, *, copies: bool) -> list[Fault]:
    """Find the sources of these tools that are down or have changed, allowing each `seconds` to answer.

    Sources that were copied from files into Huddle's Postgres are queried only if `copies` is true.
    """
    entries = toolbox_config().tools
    named = [entries[tool].through or tool for tool in tools if isinstance(tool, str)]
    # One tool stands for each source, and the one that runs any SQL if there is one.
    chosen = {entries[tool].source: tool for tool in sorted(named, key=lambda tool: entries[tool].connected)}
    addresses = await asyncio.to_thread(_addresses)

    async def fault_in(source: str, tool: str) -> Fault | None:
        try:
            async with asyncio.timeout(seconds):
                await remote_tool(tool)
                if catalog := await asyncio.to_thread(catalog_of, tool):
                    is_live = "://" in "".join(catalog.file.origin)
                    return await _drift(tool, catalog) if is_live or copies else None
                if not (address := addresses.get(source)) or await asyncio.to_thread(listening, *address):
                    return None
        except (DatabaseDown, TimeoutError):
            pass
        except ToolFailure as error:
            return Fault(source, "down", f"The source {source} cannot be queried. {error}")
        except (ValueError, OSError) as error:
            return Fault(source, "changed", f"The file of the source {source} cannot be used. {error}")
        cure = "Check its server, and its address and login in .env or tools.yaml."
        return Fault(source, "down", f"The source {source} is down, or refuses Huddle. {cure}")

    found = await asyncio.gather(*(fault_in(source, tool) for source, tool in chosen.items() if source))
    return [fault for fault in found if fault]


def _addresses() -> dict[str | None, tuple[str, int] | None]:
    if get_settings().toolbox_url:  # it runs elsewhere, and may reach what this machine cannot
        return {}
    documents = documents_in(tools_file().read_text(encoding="utf-8-sig"))
    return {each.source: each.address(os.environ) for each in documents if each.kind == "source"}


async def _drift(tool: str, catalog: "Catalog") -> Fault | None:
    rows = await call_toolbox(tool, {"sql": _COLUMNS[catalog.dialect]})
    present: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        schema = row["place"] if catalog.dialect == "postgres" else catalog.file.namespace
        present.setdefault((schema, row["owner"]), set()).add(row["name"])
    missing = []
    for name, table in catalog.tables.items():
        if columns := present.get(catalog.place(name)):
            missing += [f"{name}.{column}" for column in table.columns if column not in columns]
        else:
            missing.append(f"the table {name}")
    if not missing:
        return None
    more = f" and {len(missing) - _NAMES_SHOWN:,} more" if len(missing) > _NAMES_SHOWN else ""
    return Fault(
        catalog.name,
        "changed",
        f"The source {catalog.name} no longer has, or lets Huddle read, {', '.join(missing[:_NAMES_SHOWN])}"
        f"{more}. Refresh it with: huddle connect --name {catalog.name}",
    )
