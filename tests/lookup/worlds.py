"""Small random databases, with the shapes and the rows that make joins go wrong."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from huddle.sql.catalog import Catalog
from huddle.sql.source_files import SourceFile, ValuesFile

NAMES = ("order", "customer", "line", "ticket", "group", "product", "tag")
TYPES = {"k": "varchar(9)", "d": "date"}  # any other column is a whole number
DAYS = [date(2024, 1, 28) + timedelta(days) for days in (0, 3, 31, 32, 33, 63, 64, 338, 339, 366, 369, 397)]
DAYS += [date(2025, 3, day) for day in (1, 2, 3, 9, 30, 31)] + [date(2025, 4, 1), date(2025, 4, 30)]


class Link(NamedTuple):
    table: str
    column: str
    to: str  # always to its `id`
    is_unique: bool


@dataclass
class World:
    columns: dict[str, list[str]]
    rows: dict[str, list[dict]]
    links: list[Link]
    fiscal_start: int

    def catalog(self, dialect, schema, metrics):
        tables = {}
        for name, columns in self.columns.items():
            own = [link for link in self.links if link.table == name]
            keys = ["id"] * ("id" in columns) + [link.column for link in own if link.is_unique]
            tables[name] = {
                "columns": {each: {"type": TYPES.get(each, "integer")} for each in columns},
                "keys": [{"columns": [each]} for each in keys],
                "links": [{"columns": [link.column], "to": link.to, "key": ["id"]} for link in own],
            }
        file = SourceFile(
            dialect=dialect,
            schema=schema,
            tables=tables,
            metrics=metrics,
            fiscal_year_starts=self.fiscal_start,
        )
        return Catalog("world", file, ValuesFile())

    def fill(self, cursor, schema, quote):
        for name, columns in self.columns.items():
            table, types = (
                f"{schema}.{quote}{name}{quote}",
                (f"{e} {TYPES.get(e, 'integer')}" for e in columns),
            )
            cursor.execute(f"CREATE TABLE {table} ({', '.join(types)})")
            if rows := self.rows[name]:
                marks = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
                cursor.execute(f"INSERT INTO {table} VALUES {marks}", [r[e] for r in rows for e in columns])


def random_world(random):
    names, links = random.sample(NAMES, random.randint(3, 6)), []
    for place, name in enumerate(names[1:], start=1):
        other = random.choice(names[:place])
        table, to = (name, other) if random.random() < 0.65 else (other, name)  # the latter makes bridges
        links.append(Link(table, f"{to}_id", to, random.random() < 0.15))
    if random.random() < 0.35:  # a second link to one table, a loop, or a link from a table to itself
        twin = random.choice(links)
        table, to = random.choice([(twin.table, twin.to), random.choices(names, k=2)])
        links.append(Link(table, "other_id", to, False))
    sizes = {name: 0 if random.random() < 0.04 else random.randint(3, 9) for name in names}
    columns, rows = {}, {}
    for name in names:
        own = [link for link in links if link.table == name]
        choices = {"n": [None, -2, 0, 1, 3, 3, 7, 20], "k": [None, "a", "a", "b", "b", "c"]}
        if random.random() < 0.75:
            choices["d"] = [None, *DAYS]
        choices |= {link.column: [None, 99, 1, 1, *range(1, sizes[link.to] + 1)] for link in own}
        made = [{e: random.choice(among) for e, among in choices.items()} for _ in range(sizes[name])]
        made += [dict(row) for row in made[:2]]
        for link in (each for each in own if each.is_unique):
            for row, value in zip(made, random.sample([None, None, *range(1, 11)], len(made)), strict=True):
                row[link.column] = value
        has_key = any(link.to == name for link in links) or random.random() < 0.4
        columns[name] = [*choices, *["id"] * has_key]
        rows[name] = [row | {"id": number} if has_key else row for number, row in enumerate(made, start=1)]
    return World(columns, rows, links, random.choice([1, 2, 4, 10]))
