"""Random lookups on random databases: each gives what plain loops give, or is refused.

LOOKUP_SEEDS=100-400 tries other databases.
"""

import os
import re
from collections import Counter
from random import Random

import psycopg
import pymysql
import pytest

from huddle.sql.fence import guarded_for
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.paths import SeveralWays
from huddle.sql.lookup.request import Lookup, Refused
from tests.connect.assistant import LIVE
from tests.lookup.plain import Unclear
from tests.lookup.questions import Question
from tests.lookup.worlds import random_world
from tests.support.stacks import new_database

SEEDS = range(*map(int, os.getenv("LOOKUP_SEEDS", "0-10").split("-")))
LOOKUPS_EACH = 25


@pytest.fixture(params=LIVE)
def engine(request):
    """A dialect, and a cursor."""
    if request.param != "postgres":
        yield "mysql", request.getfixturevalue(request.param)[1]
        return
    with (
        new_database(request.getfixturevalue("cluster_url")) as url,
        psycopg.connect(url, autocommit=True) as own,
    ):
        own.execute("SET jit = off")  # with no statistics, these tiny tables seem worth compiling for
        yield "postgres", own.cursor()


def outcome(question, catalog, cursor):
    try:
        sql = compile_lookup(Lookup(**question.arguments), catalog).sql()
    except SeveralWays as several:
        for way in re.findall(r"(\S+)\.COLUMN", str(several)):
            compile_lookup(Lookup(measures=f"count({way.split('.')[0]})", by=f"{way}.k"), catalog)
        return "refused"
    except Refused:
        return "refused"
    guarded = guarded_for(catalog, sql, 10_000)
    if catalog.dialect == "mysql" and guarded.grouping:
        cursor.execute(guarded.grouping)
    cursor.execute(guarded.sql)
    return "right" if question.check(cursor.fetchall()) else "right, and blank"


def test_a_lookup_is_right_or_refused(engine):
    (dialect, cursor), counts, faults = engine, Counter(), []
    for seed in SEEDS:
        world, schema = random_world(random := Random(seed)), f"world_{seed}"
        cursor.execute(f"CREATE SCHEMA {schema}")
        world.fill(cursor, schema, '"' if dialect == "postgres" else "`")
        for _ in range(LOOKUPS_EACH):
            question = Question(random, world)
            try:
                counts[outcome(question, world.catalog(dialect, schema, question.metrics), cursor)] += 1
            except (AssertionError, Unclear, ValueError, psycopg.Error, pymysql.Error) as error:
                given = {name: value for name, value in question.arguments.items() if value}
                faults.append(f"Seed {seed}: {given} {question.metrics or ''}: {error!r:.200}")
    print(dict(counts), f"and {len(faults)} faults", *faults, sep="\n")
    assert not faults
    assert counts["refused"] < 0.4 * counts.total() and counts["right"] > 0.3 * counts.total()
