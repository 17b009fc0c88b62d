"""Random queries under a rule, against the same on a database that has only that user's rows.

USERS_SEEDS=100-300 runs other seeds.
"""

import os
import random
from collections import Counter
from contextlib import contextmanager
from uuid import uuid4

import psycopg
import pymysql
import pytest
import sqlglot

from huddle.sql.catalog import Catalog
from huddle.sql.fence import guarded_for
from huddle.sql.guard import UnsafeSql
from huddle.sql.rules import narrowed
from huddle.sql.source_files import SourceFile, ValuesFile
from huddle.users import Role
from tests.connect.assistant import LIVE
from tests.support.stacks import new_database

SEEDS = range(*map(int, os.getenv("USERS_SEEDS", "0-6").split("-")))
QUERIES = 60
# Each has the whole-number columns id, a, b and n. `a` and `b` link as given.
LINKS = {
    "customer": {},
    "orders": {"a": "customer"},
    "line": {"a": "orders", "b": "product"},
    "referral": {"a": "customer", "b": "customer"},
    "product": {},
    "payroll": {},
}
VIEWS = {"ruled_view": "customer", "open_view": "orders"}
COLUMNS = ["id", "a", "b", "n"]
ROLE = Role(
    rows={
        "s.customer": "a = :rep OR b IN (SELECT id FROM product WHERE n = :rep)",
        "s.ruled_view": "a = :rep",
    },
    whole=["s.product"],
)
POLICIES = {
    "customer": "a = 1 OR b IN (SELECT id FROM product WHERE n = 1)",
    "orders": "a IN (SELECT id FROM customer)",
    "line": "a IN (SELECT id FROM orders)",
    "referral": "coalesce(a, b) IS NOT NULL AND (a IS NULL OR a IN (SELECT id FROM customer)) "
    "AND (b IS NULL OR b IN (SELECT id FROM customer))",
}


def random_rows(chance):
    value = lambda: chance.choice([None, *range(1, 6)])  # noqa: E731
    return {table: [(key, value(), value(), value()) for key in range(1, 7)] for table in LINKS}


def own_rows(rows):
    """What rep 1 may see, worked out with no SQL."""
    ids = lambda kept: {row[0] for row in kept}  # noqa: E731
    products = ids(row for row in rows["product"] if row[3] == 1)
    customers = [row for row in rows["customer"] if row[1] == 1 or row[2] in products]
    orders = [row for row in rows["orders"] if row[1] in ids(customers)]
    return {
        "customer": customers,
        "orders": orders,
        "line": [row for row in rows["line"] if row[1] in ids(orders)],
        "referral": [
            row for row in rows["referral"] if (own := {*row[1:3]} - {None}) and own <= ids(customers)
        ],
        "product": rows["product"],
    }


class Queries:
    """Each query has the columns id, a, b and n."""

    def __init__(self, chance, schema):
        self.pick, self.schema = chance.choice, schema

    def table(self, depth):
        if depth and self.pick([0, 0, 1]):
            return f"({self.query(depth - 1)})"
        name = self.pick([*list(LINKS)[:5] * 8, "ruled_view", "ruled_view", "payroll", "open_view"])
        return self.pick(["", "", "", f"{self.schema}."]) + name

    def query(self, depth=2):
        pick = self.pick
        x, y = pick([("x", "y"), ("huddle_0", "huddle_1"), ("customer", "orders")])
        one, two = f"{self.table(depth)} {x}", f"{self.table(depth)} {y}"
        c, d, maybe = f"{x}.{pick(COLUMNS)}", f"{y}.{pick(COLUMNS)}", pick(["", "NOT"])
        first, side = f"SELECT {x}.id, {x}.a, {x}.b", pick(["", "LEFT", "RIGHT", "FULL"])
        forms = [
            f"SELECT * FROM {one} WHERE {c} {pick(['>', '<', '<>'])} 3 OR 1 = {pick('01')}",
            f"{first}, {y}.n FROM {one} {side} JOIN {two} ON {c} = {d}",
            f"{first}, (SELECT max({y}.n) FROM {two} WHERE {d} <= {c}) AS n FROM {one}",
            f"{first}, n FROM {one} WHERE {maybe} EXISTS (SELECT 1 FROM {two} WHERE {d} = {c})",
            f"{first}, n FROM {one} WHERE {c} {maybe} IN (SELECT {d} FROM {two})",
            f"{first}, count(*) OVER (PARTITION BY {c}) + rank() OVER (ORDER BY n) AS n FROM {one}",
            f"SELECT {c} AS id, count(*) AS a, sum(b) AS b, max(n) AS n FROM {one} GROUP BY {c}",
            f"{first}, z.n FROM {one}, LATERAL (SELECT count(*) AS n FROM {two} WHERE {d} = {c}) z",
        ]
        if depth:
            inner = f"SELECT * FROM ({self.query(depth - 1)}) AS w"
            operation = pick(["UNION", "UNION ALL", "EXCEPT", "INTERSECT"])
            forms += [
                f"SELECT * FROM {one} {operation} SELECT * FROM {two}",
                f"WITH {pick(list(LINKS))} AS ({self.query(depth - 1)}) {inner}",
                f"WITH product AS (SELECT id, a, b, 1 AS n FROM product) {inner}",
            ]
        return pick(forms)


def catalog_for(dialect, schema):
    tables = {
        name: {
            "columns": {column: {"type": "int"} for column in COLUMNS},
            "keys": [{"columns": "id"}],
            "links": [
                {"columns": own, "to": to, "key": "id"}
                for own, to in LINKS.get(VIEWS.get(name, name)).items()
            ],
            "view": name in VIEWS,
        }
        for name in (*LINKS, *VIEWS)
    }
    file = SourceFile(dialect=dialect, namespace=schema, tables=tables)
    return narrowed(Catalog("s", file, ValuesFile()), ROLE, {"user": "north", "rep": "1"})


@contextmanager
def cursor_on(kind, request):
    if kind != "postgres":
        yield request.getfixturevalue(kind)[1]
        return
    with (
        new_database(request.getfixturevalue("cluster_url")) as url,
        psycopg.connect(url, autocommit=True) as db,
    ):
        yield db.cursor()


def fill(cursor, schema, rows, ruled_view="1 = 1"):
    cursor.execute(f"CREATE SCHEMA {schema}")
    for table, own in rows.items():
        cursor.execute(f"CREATE TABLE {schema}.{table} (id int, a int, b int, n int)")
        cursor.executemany(f"INSERT INTO {schema}.{table} VALUES (%s, %s, %s, %s)", own)
    for view, table in VIEWS.items():
        where = ruled_view if view == "ruled_view" else "1 = 1"
        cursor.execute(f"CREATE VIEW {schema}.{view} AS SELECT * FROM {schema}.{table} WHERE {where}")


def outcome(cursor, schema, sql):
    is_postgres = isinstance(cursor, psycopg.Cursor)
    cursor.execute(f"SET search_path = {schema}" if is_postgres else f"USE {schema}")
    try:
        cursor.execute(sql)
    except (psycopg.Error, pymysql.Error):
        return None
    return Counter(map(tuple, cursor.fetchall()))


def under_policies(cursor, schema):
    """Give a copy of the data to Postgres's own row-level security. Returns the role that it holds for."""
    role = f"north_{schema}"
    cursor.execute(
        f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA {schema} TO {role}; SET search_path = {schema}"
    )
    cursor.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role}")
    for table, rule in POLICIES.items():
        cursor.execute(
            f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {table} USING ({rule})"
        )
    return role


@pytest.mark.parametrize("kind", LIVE)
def test_a_query_under_a_rule_gives_what_it_would_on_that_users_rows_alone(kind, request):
    counts = Counter()
    with cursor_on(kind, request) as cursor:
        for seed in SEEDS:
            chance, whole = random.Random(seed), f"s{uuid4().hex[:12]}"
            own, secured, rows = f"{whole}_own", f"{whole}_rls", random_rows(chance)
            fill(cursor, whole, rows)
            fill(cursor, own, own_rows(rows), "a = 1")
            if kind == "postgres":
                fill(cursor, secured, rows, "a = 1")
                role = under_policies(cursor, secured)
            catalog = catalog_for("postgres" if kind == "postgres" else "mysql", whole)
            for sql in (Queries(chance, whole).query() for _ in range(QUERIES)):
                try:
                    found = outcome(cursor, whole, guarded_for(catalog, sql, 10**6).sql)
                except UnsafeSql:
                    counts["refused"] += 1
                    continue
                right = outcome(cursor, own, sql.replace(whole, own))
                if kind != "postgres" and "FULL JOIN" in sql:  # it has none, so both use sqlglot's union
                    right = outcome(cursor, own, sqlglot.transpile(sql.replace(whole, own), "mysql")[0])
                if found is None:
                    counts["not run by this engine" if right is None else "failed"] += 1
                    continue
                assert found == right, f"seed {seed}: {sql}"
                counts["agreed"] += 1
                counts["the rule mattered"] += found != outcome(cursor, whole, sql)
                if kind == "postgres":
                    cursor.execute(f"SET ROLE {role}")
                    assert found == outcome(cursor, secured, sql.replace(whole, secured)), (
                        f"seed {seed}: {sql}"
                    )
                    cursor.execute("RESET ROLE")
    print(kind, dict(counts))
    assert counts["the rule mattered"] > len(SEEDS) * QUERIES / 4 and not counts["failed"]


@pytest.mark.parametrize("kind", LIVE)
@pytest.mark.parametrize("table", ["customer", "orders", "line"])
def test_a_filter_that_fails_on_a_hidden_row_does_not_reveal_it(kind, table, request):
    schema, pair = f"s{uuid4().hex[:12]}", [(1, 1, 1, 1), (2, 2, 2, 1000)]
    sql = f"SELECT id FROM {table} WHERE exp(n) > 0 AND id = 2"
    with cursor_on(kind, request) as cursor:
        fill(cursor, schema, dict.fromkeys(LINKS, pair))
        catalog = catalog_for("postgres" if kind == "postgres" else "mysql", schema)
        assert outcome(cursor, schema, sql) is None  # it overflows
        assert outcome(cursor, schema, guarded_for(catalog, sql, 9).sql) == Counter()
