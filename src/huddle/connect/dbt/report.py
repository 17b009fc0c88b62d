"""What an import could not take, and why."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from huddle.connect.dbt.spec import NotTaken
from huddle.sql.catalog import Catalog
from huddle.sql.guard import UnsafeSql

LEFT_OUT = "it mentions something that is left out"


class Report:
    def __init__(self, catalog: Catalog) -> None:
        every, shown = (
            {name.lower() for table in tables for name in (table.rpartition(".")[2], *tables[table].columns)}
            for tables in (catalog.file.tables, catalog.tables)
        )
        self._hidden = [re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.I) for name in every - shown]
        self.reasons: dict[tuple[str, str], str] = {}  # by the kind of thing, and its name

    def refuse(self, kind: str, name: str, reason: str) -> None:
        """Keep a reason. A model may be told it, so it must not give away what is left out."""
        is_private = any(each.search(reason) for each in self._hidden)
        self.reasons.setdefault((kind, name), LEFT_OUT if is_private else reason.rstrip("."))

    @contextmanager
    def trying(self, kind: str, name: str) -> Iterator[None]:
        try:
            yield
        except (NotTaken, UnsafeSql) as error:
            self.refuse(kind, name, str(error))

    def shown(self, text: str) -> str:
        """The text, unless it names a table or column that is left out."""
        if any(each.search(text) for each in self._hidden):
            raise NotTaken(LEFT_OUT)
        return text

    def lines(self) -> list[str]:
        named = defaultdict(list)
        for (kind, name), reason in self.reasons.items():
            named[kind, reason].append(name)
        return [
            f"dbt: not imported, {kind} {', '.join(names)}: {why}." for (kind, why), names in named.items()
        ]
