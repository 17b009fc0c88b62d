"""Put a dbt project's dimensions and metrics in a source's file, if they run and are not the user's."""

from collections.abc import Callable, Iterator
from functools import cache

from huddle.connect.dbt.expressions import Rows
from huddle.connect.dbt.metrics import Metrics
from huddle.connect.dbt.project import DbtProject
from huddle.connect.dbt.report import Report
from huddle.connect.dbt.spec import Entry, NotTaken
from huddle.connect.dbt.tables import KEYS, Placed
from huddle.connect.reader import Reader
from huddle.sql.catalog import Catalog
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.definitions import mistakes_in
from huddle.sql.lookup.names import spelt
from huddle.sql.lookup.request import Lookup
from huddle.sql.source_files import Definition, SourceFile, ValuesFile

_KINDS = {"metrics": "metric", "dimensions": "dimension"}


def translated(project: DbtProject, catalog: Catalog, placed: list[Placed], report: Report) -> SourceFile:
    """A file that has only the project's metrics and dimensions."""
    found, rows, metrics = SourceFile(), Rows(catalog, placed), Metrics(project, catalog, placed)

    def noted(definition: Definition, entry: Entry, name: str) -> Definition:
        with report.trying("description of", name):
            note = report.shown(project.described(entry) or str(entry.has("label") or ""))
            definition.note = "" if spelt(note) == spelt(entry.name) else note
        return definition

    for table, model in placed:
        keys = {each.type: each.expr or each.name for each in model.entities if each.type in KEYS}
        for each in model.dimensions:
            with report.trying("dimension", name := f"{table}.{each.name}"):
                value = rows.value(each.expr or each.name, table)
                if any(each.name.lower() == column.lower() for column in catalog.file.tables[table].columns):
                    if value != rows.value(each.name, table):
                        raise NotTaken("it would hide the column of that name")
                    continue
                if value.fills and list(keys) == ["unique"]:
                    raise NotTaken("with no primary entity, it would have a value where a join finds no row")
                sql = rows.element(each, table, grain=each.time_granularity, key=keys.get("primary", ""))
                if found.dimensions.setdefault(name, noted(Definition(sql=sql), each, name)).sql != sql:
                    raise NotTaken("two semantic models define it, and the first was taken")
    for name, metric in metrics.all.items():
        with report.trying("metric", name):
            found.metrics[name] = noted(metrics.meaning(name).definition, metric, name)
    for query in project.saved_queries:
        report.refuse("saved query", query.name, "a source's file holds no queries")
    return found


def settled(
    found: SourceFile, last: SourceFile, catalog: Catalog, reader: Reader, report: Report
) -> SourceFile:
    """The catalog's file with `found` in place of `last`, apart from what the user has changed.

    What would not run is taken out of `found`, and reported.
    """
    problem_with, file = cache(reader.problem_with), catalog.file.model_copy()
    own = [(k, name, e) for k, name, e in catalog.definitions if getattr(last, k).get(name) != e]
    taken = {spelt(word): (kind, name) for kind, name, each in own for word in (name, *each.also)}
    faults = [
        (kind, name, "you have given that name another meaning")
        for kind in _KINDS
        for name in getattr(found, kind)
        if taken.get(spelt(name), (kind, name)) != (kind, name)
    ]
    while True:  # what used a definition that was taken out must go too
        for kind, name, problem in faults:
            getattr(found, kind).pop(name, None)
            report.refuse(_KINDS[kind], name, problem)
        imported = []
        for kind in _KINDS:
            ours, was, now = (getattr(each, kind) for each in (catalog.file, last, found))
            kept = {name: each for name, each in ours.items() if each != was.get(name)}
            new = {
                name: each
                for name, each in now.items()
                if name not in kept and (name in ours or name not in was)
            }
            setattr(file, kind, kept | new)
            imported += [(kind, name) for name in new]
        trial = Catalog(catalog.name, file, ValuesFile())
        if not (faults := list(_faults(trial, imported, problem_with))):
            break
    file.not_imported = {
        name: reason
        for (kind, name), reason in report.reasons.items()
        if kind == "metric" and spelt(name) not in taken
    }
    return file


def _faults(
    catalog: Catalog, imported: list[tuple[str, str]], problem_with: Callable[[str], str]
) -> Iterator[tuple[str, str, str]]:
    mistakes = {(kind, name): problem for kind, name, problem in mistakes_in(catalog)}
    for kind, name in imported:
        if not (problem := mistakes.get((kind, name), "")):
            written = ".".join(map(catalog.quoted, name.split(".")))
            lookup = Lookup(measures=written, period="2000") if kind == "metrics" else Lookup(by=written)
            if problem := problem_with(compile_lookup(lookup, catalog).sql()):
                problem = f"this database would not run it: {problem}"
        if problem:
            yield kind, name, problem
