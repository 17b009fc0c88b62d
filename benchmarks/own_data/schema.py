"""With sql-eval's 11 databases connected as one: the tables in the first prompt, and the warning about joins.

uv run python -m benchmarks.own_data.schema FOLDER [--show]

Only the even-numbered questions were used in tuning, and `--show` prints only their misses.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import sqlglot
import yaml

from benchmarks.own_data.cases import ALL_IN_ONE, databases, questions
from benchmarks.verdict import conclude
from huddle.sql.catalog import load_catalog
from huddle.sql.fence import guarded_for
from huddle.sql.joins import repeats
from huddle.sql.schema_prompt import MAX_CHARACTERS, describe
from huddle.sql.syntax_tree import Query, real_tables
from tests.support.server import HUDDLE

DECLARED = ("broker", "car_dealership", "derm_treatment", "ewallet")  # the others declare no key at all


def in_schema(sql, schema):
    """The query as it must be written where each database is a schema, and the tables that it reads."""
    tree = sqlglot.parse_one(sql.lower().replace("consumer_div.", "").replace("public.", ""), "postgres")
    tables = [table for table in real_tables(tree) if table.name]
    for table in tables:
        table.set("db", sqlglot.exp.to_identifier(schema))
    return tree.sql("postgres"), {f"{schema}.{table.name}" for table in tables}


def warnings_about(sql, schema, catalog):
    sql = in_schema(sql, schema)[0]
    guarded_for(catalog, sql, 1)  # raises if the guard would refuse it
    query = Query.read(sql, catalog)
    return repeats(query) if query else []


def share(flags):
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"


def measure_prompts(cases, catalog, show):
    found = []
    for number, case in enumerate(cases):
        shown = describe(catalog, case.question)
        assert len(shown.fixed) + len(shown.for_question) <= MAX_CHARACTERS
        missing = in_schema(case.first_query, case.database)[1] - set(shown.tables)
        found.append(not missing)
        if show and missing and number % 2 == 0:
            print(f"Not shown: {', '.join(missing)}: {case.question}")
    print(f"Every table in the first prompt: {share(found)}; not tuned on: {share(found[1::2])}")
    return sum(found) / len(found)


def measure_gold(cases, catalog, show):
    warned = [warnings_about(case.first_query, case.database, catalog) for case in cases]
    for number, (case, found) in enumerate(zip(cases, warned, strict=True)):
        if show and found and number % 2 == 0:
            print(f"Warned: {found}\n  {case.question}\n  {case.first_query}")
    for kind, is_declared in (("declared", True), ("inferred", False)):
        flags = [
            bool(w) for c, w in zip(cases, warned, strict=True) if (c.database in DECLARED) == is_declared
        ]
        print(f"Gold queries warned about, {kind} keys: {share(flags)}")
    print(f"Gold queries warned about, not tuned on: {share([bool(each) for each in warned[1::2]])}")
    return sum(map(bool, warned)) / len(warned)


def measure_double_counts(url, catalog):
    caught = []
    with psycopg.connect(url) as database:
        for kind, cases in yaml.safe_load(Path(__file__).with_name("double_counts.yaml").read_text()).items():
            for schema, wrong, right in cases:
                database.execute(f"SET search_path = {schema}")
                assert set(database.execute(wrong)) != set(database.execute(right)), wrong
                caught.append(bool(warnings_about(wrong, schema, catalog)))
                if not caught[-1]:
                    print(f"Missed: {wrong}")
            print(f"Double counts warned about, {kind} keys: {share(caught[-len(cases) :])}")
    return sum(caught) / len(caught)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--show", action="store_true")
    given = parser.parse_args()
    cases = questions(given.folder)
    with databases(given.folder) as url_of, TemporaryDirectory() as project:
        subprocess.run([HUDDLE, "connect", url_of(ALL_IN_ONE)], cwd=project, check=True, capture_output=True)
        catalog = load_catalog(Path(project), ALL_IN_ONE)
        conclude(
            {
                "every table shown for 90%": measure_prompts(cases, catalog, given.show) >= 0.9,
                "at most 2% of gold queries warned about": measure_gold(cases, catalog, given.show) <= 0.02,
                "90% of double counts warned about": measure_double_counts(url_of(ALL_IN_ONE), catalog)
                >= 0.9,
            }
        )


if __name__ == "__main__":
    main()
