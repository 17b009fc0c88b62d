"""Defog's sql-eval: its questions, its databases, and whether a query's rows are the right ones.

FOLDER holds checkouts of github.com/defog-ai/sql-eval and github.com/defog-ai/defog-data, under those names.
"""

import csv
import random
import re
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import combinations, permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg

from huddle.settings import Settings
from huddle.stack import hold_stack

FILES = ("questions_gen_postgres.csv", "instruct_basic_postgres.csv", "instruct_advanced_postgres.csv")
ALL_IN_ONE = "everything"
_CHOICE = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Question:
    database: str
    question: str
    instructions: str
    gold: str  # queries with ; between them, in which {a, b} is a choice of columns

    @property
    def asked(self):
        return f"{self.question}\n{self.instructions}".strip()

    @property
    def first_query(self):
        return next(self.right_queries())

    def right_queries(self):
        for query in filter(str.strip, self.gold.split(";")):
            choice = _CHOICE.search(query)
            columns = choice[1].split(",") if choice else [""]
            for size in range(len(columns), 0, -1):
                for chosen in combinations(columns, size):
                    listed = ",".join(chosen)
                    yield query.replace(choice[0], listed).replace("{}", listed) if choice else query


def questions(folder):
    found = []
    for name in FILES:
        with Path(folder, "sql-eval", "data", name).open(newline="") as file:
            found += [
                Question(row["db_name"], row["question"], row.get("instructions") or "", row["query"])
                for row in csv.DictReader(file)
            ]
    return found


def drawn(folder, count, seed):
    return random.Random(seed).sample(questions(folder), count)


@contextmanager
def cluster():
    """A Postgres apart from Huddle's own. Yields a function that gives the URL of a database on it."""
    with TemporaryDirectory() as home, hold_stack(Settings(home=Path(home)), fill=False) as stack:
        made = set()

        def url_of(name):
            if name not in made:
                made.add(name)
                with psycopg.connect(stack.database_url, autocommit=True) as owner:
                    owner.execute(f"CREATE DATABASE {name}")
            return urlsplit(stack.database_url)._replace(path=f"/{name}").geturl()

        yield url_of


@contextmanager
def databases(folder):
    """Each database under its own name, and all of them in ALL_IN_ONE, a schema each."""
    with cluster() as url_of:
        for dump in sorted(Path(folder, "defog-data", "defog_data").glob("*/*.sql")):
            name, script = dump.stem, dump.read_text()
            with psycopg.connect(url_of(name)) as own, psycopg.connect(url_of(ALL_IN_ONE)) as shared:
                own.execute(script)
                shared.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
                shared.execute(re.sub(r"\b(public|consumer_div)\b(?=[.;])", name, script))
        yield url_of


def gives_right_rows(url, question, sql):
    """As sql-eval judges: some of its columns hold the rows of a right query. Their order is not judged."""
    options = "-c default_transaction_read_only=on -c search_path=public,consumer_div"
    with psycopg.connect(url, autocommit=True, options=options) as database:

        def rows_of(query):
            return plain_rows(database.execute(query.encode()))

        try:
            given = rows_of(sql)
        except psycopg.Error:
            return False
        return any(holds(given, rows_of(query)) for query in question.right_queries())


def plain_rows(rows):
    return [tuple(map(_plain, row)) for row in rows]


def _plain(value):
    if isinstance(value, int | float | Decimal):
        return round(float(value), 2)
    if isinstance(value, date) and not isinstance(value, datetime):
        return str(value)
    text = str(value.replace(tzinfo=None) if isinstance(value, datetime) else value)
    return re.sub(r"(?<=\d{4}-\d\d-\d\d)T(?=\d)", " ", text).removesuffix(" 00:00:00")


def holds(given, right):
    if not given or not right:
        return given == right
    wanted = [{row[place] for row in right} for place in range(len(right[0]))]
    fitting = [place for place in range(len(given[0])) if {row[place] for row in given} in wanted]
    return any(
        {tuple(row[place] for place in places) for row in given} == set(right)
        for places in permutations(fitting, len(right[0]))
    )
