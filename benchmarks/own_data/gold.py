"""How many of 60 gold queries of sql-eval can be put as a lookup that gives the same rows.

uv run python -m benchmarks.own_data.gold FOLDER
"""

import argparse
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.own_data.cases import databases, drawn, gives_right_rows, questions
from benchmarks.verdict import conclude
from huddle.sql.catalog import Catalog, load_catalog
from huddle.sql.fence import guarded_for
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.request import Lookup
from huddle.sql.source_files import Link, ValuesFile
from tests.support.server import HUDDLE

AS_CONNECTED, WITH_LINKS = "right as connected", "right with a link added"


def with_links(catalog, links):
    file = catalog.file.model_copy(deep=True)
    for start, end in links.items():
        (table, column), (to, key) = start.split("."), end.split(".")
        file.tables[table].links.append(Link(columns=column, to=to, key=key))
    return Catalog(catalog.name, file, ValuesFile())


def outcome(url, question, catalog, links=None, cannot="", **arguments):
    if cannot:
        return f"no lookup: {cannot}"
    catalog = with_links(catalog, links or {})
    try:
        sql = guarded_for(catalog, compile_lookup(Lookup(**arguments), catalog).sql(), 1).sql
    except UnsafeSql as error:
        return f"refused: {error}"
    if not gives_right_rows(url, question, sql):
        return "other rows"
    return WITH_LINKS if links else AS_CONNECTED


def measure(folder, url_of, project):
    lookups = yaml.safe_load(Path(__file__).with_name("lookups.yaml").read_text(encoding="utf-8"))
    every, counts = questions(folder), Counter()
    for case in drawn(folder, 60, seed=27):
        place, catalog = every.index(case), load_catalog(project, case.database)
        counts[found := outcome(url_of(case.database), case, catalog, **lookups[place])] += 1
        if found != AS_CONNECTED:
            print(f"{place} ({case.database}): {found}")
    print(f"Of 60: {counts[AS_CONNECTED]} {AS_CONNECTED}, and {counts[WITH_LINKS]} more {WITH_LINKS}")
    return counts[AS_CONNECTED] / 60


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    with databases(folder) as url_of, TemporaryDirectory() as project:
        for name in {case.database for case in questions(folder)}:
            subprocess.run([HUDDLE, "connect", url_of(name)], cwd=project, check=True, capture_output=True)
        conclude({"85% of gold queries, with no link added": measure(folder, url_of, Path(project)) >= 0.85})


if __name__ == "__main__":
    main()
