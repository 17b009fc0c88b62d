"""One import of a dbt project into a source: first its tables, and then its definitions."""

from collections.abc import Callable

from huddle.connect.dbt.definitions import settled, translated
from huddle.connect.dbt.project import DbtProject
from huddle.connect.dbt.report import Report
from huddle.connect.dbt.tables import Annotator
from huddle.connect.reader import Reader
from huddle.sql.catalog import Catalog
from huddle.sql.source_files import SourceFile


class Importer:
    def __init__(self, project: DbtProject, found: Catalog, reader: Reader) -> None:
        """Give the tables of `found.file` their notes, keys and links."""
        self._project, self._reader, self._report = project, reader, Report(found)
        self._placed = Annotator(project, found, reader, self._report).annotate()

    def definitions(
        self, catalog: Catalog, last: SourceFile, say: Callable[[str], None]
    ) -> tuple[SourceFile, SourceFile]:
        """The source's file with the definitions, and those alone, which are `last` the next time.

        `catalog` has the user's edits, since the definitions must run with those.
        """
        placed = [each for each in self._placed if each.table in catalog.tables]
        found = translated(self._project, catalog, placed, self._report)
        file = settled(found, last, catalog, self._reader, self._report)
        own = [name for name in found.metrics if file.metrics.get(name) != found.metrics[name]]
        own += [name for name in found.dimensions if file.dimensions.get(name) != found.dimensions[name]]
        if file.dbt:
            say(f"dbt: metrics imported: {len(found.metrics):,}. Dimensions: {len(found.dimensions):,}.")
        if own:
            say(f"dbt: your changes are kept, so these differ from dbt's: {', '.join(own)}.")
        for line in self._report.lines():
            say(line)
        return file, found
