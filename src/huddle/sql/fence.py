"""Hold a query on a connected source to what its catalog allows, on either engine."""

from huddle.sql.catalog import Catalog
from huddle.sql.mysql_guard import Statements, guarded
from huddle.sql.postgres_fence import Fenced, fenced


def guarded_for(
    catalog: Catalog, sql: str, max_rows: int, *, limits_session: bool = True
) -> Fenced | Statements:
    """Check a query, and rewrite it to read only what the source's catalog allows. Raises UnsafeSql."""
    if catalog.dialect == "mysql":
        return guarded(sql, catalog, max_rows, sets_limits=not limits_session)
    return fenced(sql, catalog)
