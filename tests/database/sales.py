"""Small made-up files, and a look at what was stored."""

import psycopg

HEADER = (
    "month,town,flat_type,block,street_name,storey_range,floor_area_sqm,flat_model,"
    "lease_commence_date,remaining_lease,resale_price"
)
_USUAL = "2017-01,BISHAN,4 ROOM,101,BISHAN ST 12,04 TO 06,92,Model A,1987,69 years 04 months,450000"


def sale(**changes):
    return ",".join({**dict(zip(HEADER.split(","), _USUAL.split(","), strict=True)), **changes}.values())


def csv_text(*rows):
    return "\n".join([HEADER, *rows]) + "\n"


def write(path, *rows):
    path.write_text(csv_text(*rows), encoding="utf-8")
    return path


def query(url, statement):
    with psycopg.connect(url) as connection:
        return connection.execute(statement).fetchall()


def status(url):
    [row] = query(url, "SELECT state, detail FROM hdb_data_status")
    return row


def by_month(url):
    return dict(
        query(
            url, "SELECT to_char(month, 'YYYY-MM'), count(*) FROM hdb_combined_resale_flat_prices GROUP BY 1"
        )
    )


def snapshot(url):
    """Differs after any write, even of the same values."""
    tables = "hdb_combined_resale_flat_prices", "hdb_data_status"
    return [query(url, f"SELECT xmin::text, t::text FROM {table} t ORDER BY 1, 2") for table in tables]
