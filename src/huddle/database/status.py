"""What the database holds: the one row of `hdb_data_status`, and the files still missing."""

from typing import Any, Literal, NamedTuple

import psycopg

from huddle.database.datasets import DATASETS, Dataset

Connection = psycopg.Connection[tuple[Any, ...]]
State = Literal["empty", "loading", "sample", "ready", "failed"]

SALES = "hdb_combined_resale_flat_prices"


class Status(NamedTuple):
    state: State
    detail: str | None

    @property
    def download_unfinished(self) -> bool:
        """Real sales carry a detail for one reason only: to say which years are missing."""
        return self.state == "ready" and self.detail is not None


def read_status(connection: Connection) -> Status:
    [row] = connection.execute("SELECT state, detail FROM hdb_data_status")
    return Status(*row)


def note_without_sales(connection: Connection, state: State, detail: str | None = None) -> None:
    """Moves to `state` only while there are no sales, so that the sample never loses its mark."""
    connection.execute(
        "UPDATE hdb_data_status SET state = CASE state WHEN 'sample' THEN state ELSE %s END, detail = %s "
        "WHERE state <> 'ready'",
        (state, detail),
    )


def missing_datasets(connection: Connection) -> list[Dataset]:
    query = f"SELECT FROM {SALES} WHERE month BETWEEN %s AND %s LIMIT 1"
    return [each for each in DATASETS if not connection.execute(query, (each.first, each.last)).rowcount]
