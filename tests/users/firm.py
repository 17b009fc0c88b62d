"""A firm whose reps each have their own customers. All that `north` may not see is marked."""

import re
import sqlite3
from contextlib import closing

MARKED = re.compile(r"(?i)secret|7777|1987")
USERS = """\
users:
  north: {role: sales, rep_id: 1}
  south: {role: sales, rep_id: 2}
  owner: {role: admin}
roles:
  sales:
    specialists: [shop, chart, python]
    rows: {shop.customer: "rep_id = :rep_id"}
    whole: [shop.product]
    hidden: [shop.product.cost, shop.customer.remark]
"""
_TABLES = """
CREATE TABLE customer (id integer PRIMARY KEY, name text, city text, rep_id integer, remark text);
CREATE TABLE product (id integer PRIMARY KEY, name text, cost integer);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customer,
  product_id integer REFERENCES product, placed date, status text, total integer);
CREATE TABLE payroll (id integer PRIMARY KEY, pay integer);
CREATE VIEW takings AS SELECT customer_id, sum(total) AS total FROM orders GROUP BY 1;
INSERT INTO product VALUES (1, 'Kettle', 7777);
INSERT INTO payroll VALUES (1, 7777);
"""


def make_shop(folder, reps=2):
    """Rep 1 has 12 orders of 10 each, and 12 of 5. Any other rep N has 24 of 77,770 + N."""
    with closing(sqlite3.connect(folder / "shop.sqlite")) as database, database:
        database.executescript(_TABLES)
        for rep in range(1, reps + 1):
            for number in range(24):
                key, half = rep * 100 + number, number % 2
                own = (
                    f"Buyer {key}",
                    ("Leeds", "York")[half],
                    "2025-03-01",
                    ("paid", "open")[half],
                    (10, 5)[half],
                )
                name, city, *order = (
                    own if rep == 1 else (f"Secret {key}", "Secretville", "1987-06-05", "secret", 77770 + rep)
                )
                database.execute("INSERT INTO customer VALUES (?, ?, ?, ?, 'secret')", [key, name, city, rep])
                database.execute("INSERT INTO orders VALUES (?, ?, 1, ?, ?, ?)", [key, key, *order])
    return "shop.sqlite"


def key_of(user):
    return f"{user}-0123456789abcdef"


def login(user):
    return {"Authorization": f"Bearer {key_of(user)}"}


def keys(*users):
    return {"HUDDLE_API_KEYS": ",".join(f"{user}:{key_of(user)}" for user in users)}
