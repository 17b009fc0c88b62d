"""How long a lookup takes to compile on 1,000 tables, and to run on a million rows against plain SQL.

uv run python -m benchmarks.own_data.lookup_speed [--repeats N]
"""

import argparse
from functools import partial
from random import Random
from statistics import median
from time import perf_counter

import psycopg

from benchmarks.own_data.cases import cluster, plain_rows
from benchmarks.verdict import conclude
from huddle.sql.catalog import Catalog
from huddle.sql.fence import guarded_for
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.request import Lookup
from huddle.sql.source_files import SourceFile, ValuesFile

ROWS = """
CREATE TABLE customer AS SELECT n AS id, 'Region ' || n % 12 AS region FROM generate_series(1, 50000) AS n;
CREATE TABLE sale AS SELECT n AS id, n::bigint * 7919 % 49000 + 1 AS customer_id,
  date '2023-01-01' + n % 1096 AS sold,
  (ARRAY['paid', 'paid', 'paid', 'open', 'void'])[n % 5 + 1] AS status, round(n % 997 / 7.0, 2) AS total
  FROM generate_series(1, 1000000) AS n;
CREATE TABLE refund AS SELECT id AS sale_id, total / 2 AS amount FROM sale WHERE id % 11 = 0;
ALTER TABLE customer ADD PRIMARY KEY (id);
ALTER TABLE sale ADD PRIMARY KEY (id)
"""
TABLES = {
    "customer": {"id": "integer", "region": "text"},
    "sale": {"id": "integer", "customer_id": "bigint", "sold": "date", "status": "text", "total": "numeric"},
    "refund": {"sale_id": "integer", "amount": "numeric"},
}
METRICS = {"revenue": {"sql": "sum(sale.total)", "where": "sale.status = 'paid'", "date": "sale.sold"}}
JOINED = "sale JOIN customer ON customer.id = customer_id"
CASES = {
    "a metric by region": (
        Lookup(measures="revenue", by="customer.region"),
        f"SELECT region, sum(total) FROM {JOINED} WHERE status = 'paid' GROUP BY 1",
    ),
    "a metric over a count": (
        Lookup(measures="revenue / count(sale)", by="customer.region"),
        f"SELECT region, sum(total) FILTER (WHERE status = 'paid') / count(*) FROM {JOINED} GROUP BY 1",
    ),
    "a share": (
        Lookup(measures="share(sum(sale.total))", by="customer.region"),
        f"SELECT region, 100 * sum(total) / sum(sum(total)) OVER () FROM {JOINED} GROUP BY 1",
    ),
    "two tables of facts": (
        Lookup(measures="sum(sale.total), sum(refund.amount)", by="sale.status"),
        "SELECT status, sum(total), sum(amount) FROM sale LEFT JOIN "
        "(SELECT sale_id, sum(amount) AS amount FROM refund GROUP BY 1) AS r ON sale_id = id GROUP BY 1",
    ),
    "a condition on a table below": (
        Lookup(measures="count(customer)", by="customer.region", where="sale.total > 140"),
        "SELECT region, count(*) FROM customer "
        "WHERE EXISTS (SELECT 1 FROM sale WHERE customer_id = customer.id AND total > 140) GROUP BY 1",
    ),
    "change by month": (
        Lookup(measures="revenue, change(revenue)", by="month"),
        "SELECT to_char(month, 'YYYY-MM'), paid, paid - lag(paid) OVER (ORDER BY month) FROM "
        "(SELECT date_trunc('month', sold::timestamp) AS month, sum(total) AS paid FROM sale "
        "WHERE status = 'paid' GROUP BY 1) AS months",
    ),
}


def catalog_of(tables):
    """Each column named TABLE_id is a link."""
    described = {
        name: {
            "columns": {column: {"type": kind} for column, kind in columns.items()},
            "keys": [{"columns": "id"}] if "id" in columns else [],
            "links": [{"columns": e, "to": e[:-3], "key": "id"} for e in columns if e.endswith("_id")],
        }
        for name, columns in tables.items()
    }
    return Catalog("shop", SourceFile(tables=described, metrics=METRICS), ValuesFile())


def thousand_tables():
    random, tables = Random(1), dict(TABLES)
    while len(tables) < 1000:
        links = {f"{name}_id": "integer" for name in random.sample(list(tables), 2)}
        tables[f"table{len(tables)}"] = {"id": "integer", **links, **{f"c{n}": "text" for n in range(15)}}
    return tables


def milliseconds(work):
    start = perf_counter()
    work()
    return 1000 * (perf_counter() - start)


def measure_compiling(repeats):
    slowest, tables = 0, thousand_tables()
    for name, (lookup, _) in CASES.items():
        work = partial(compile_lookup, lookup, catalog_of(tables))
        first, warm = milliseconds(work), median(milliseconds(work) for _ in range(repeats))
        print(f"Compiling {name}: {first:.1f} ms on a new catalog, then {warm:.1f} ms")
        slowest = max(slowest, warm)
    return slowest


def measure_running(database, repeats):
    worst, catalog = 0, catalog_of(TABLES)
    for name, (lookup, by_hand) in CASES.items():
        queries = (compile_lookup(lookup, catalog).sql(), by_hand)
        runs = [partial(database.execute, guarded_for(catalog, each, 100).sql) for each in queries]
        assert sorted(plain_rows(runs[0]())) == sorted(plain_rows(runs[1]())), name
        ours, theirs = map(median, zip(*([*map(milliseconds, runs)] for _ in range(repeats)), strict=True))
        print(f"Running {name}: {ours:.0f} ms against {theirs:.0f} ms, {ours / theirs:.2f} times")
        worst = max(worst, ours / theirs)
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    compiling = measure_compiling(repeats)
    with cluster() as url_of, psycopg.connect(url_of("shop"), autocommit=True) as database:
        database.execute(ROWS)
        database.execute("VACUUM ANALYZE")
        running = measure_running(database, repeats)
    conclude(
        {"compiled in under 20 ms, once warm": compiling < 20, "at most 1.5 times as slow": running <= 1.5}
    )


if __name__ == "__main__":
    main()
