"""Ask MetricFlow's own test cases as lookups, and compare each result with that of the case's SQL."""

import re
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import jinja2
import yaml

from huddle.sql.fence import guarded_for
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.request import Lookup

TYPES = {"TIME": "timestamp", "STRING": "text", "FLOAT": "float8", "INT": "int", "BOOLEAN": "boolean"}
OWN = {"booking": "fct_bookings", "verification": "fct_id_verifications", "view": "fct_views"}
LISTINGS = "dim_listings_latest"
GRAINS = ("millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year")


class NotExpressible(Exception):
    pass


def documents(folder, key):
    return [
        e[key] for file in sorted(folder.glob("*.yaml")) for e in yaml.safe_load_all(file.read_text()) if e
    ]


def load_tables(folder, database):
    for table in documents(folder / "tables", "table_snapshot"):
        columns = ", ".join(f"{each['name']} {TYPES[each['type']]}" for each in table["column_definitions"])
        database.execute(f"CREATE TABLE {table['table_name']} ({columns})")
        with database.cursor().copy(f"COPY {table['table_name']} FROM STDIN") as copy:
            for row in table["rows"]:
                copy.write_row(row)
    database.execute(
        "CREATE TABLE mf_time_spine AS SELECT ds "
        "FROM generate_series(timestamp '2019-01-01', '2021-12-31', '1 day') AS ds"
    )


class _Names:
    def __getattr__(self, name):
        return name.lower()


def _between(sql, first, last):
    return f"{sql} >= '{first}' AND {sql} < DATE '{last}' + 1"


def _rendered(text, **more):
    return jinja2.Template(text, undefined=jinja2.StrictUndefined).render(
        source_schema="public",
        mf_time_spine_source="mf_time_spine",
        double_data_type_name="float8",
        TimeGranularity=_Names(),
        DatePart=_Names(),
        cast_to_ts=lambda text: f"CAST('{text}' AS timestamp)",
        render_time_constraint=_between,
        render_date_trunc=lambda sql, grain: f"date_trunc('{grain}', {sql})",
        render_date_sub=lambda table, column, count, grain: f"{table}.{column} - INTERVAL '{count} {grain}'",
        render_extract=lambda sql, part: f"EXTRACT({part.replace('dow', 'isodow')} FROM {sql})",
        render_percentile_expr=lambda sql, share, discrete, _: (
            f"percentile_{'disc' if discrete else 'cont'}({share}) WITHIN GROUP (ORDER BY {sql})"
        ),
        **more,
    )


class Translation:
    """A case's names, as someone who knows the model would write them in a lookup."""

    def __init__(self, case, catalog):
        self.case, self.catalog, self.metrics = case, catalog, case.get("metrics", [])
        self.dates = {catalog.metrics[each].date for each in self.metrics}
        self.homes = {
            table
            for each in self.metrics
            for table in compile_lookup(Lookup(measures=each, period="2020"), catalog).tables
            if table != LISTINGS or "listings" in each or "_listing" in each[-8:]
        }

    def lookup(self):
        case, period = self.case, " to ".join(self.case.get("time_constraint", []))
        if case.get("min_max_only") or case.get("saved_query_name") or case.get("apply_group_by") is False:
            raise NotExpressible("an option of MetricFlow's queries")
        if not self.metrics and "FULL OUTER JOIN" in case["check_query"]:
            raise NotExpressible("a list from a full outer join")
        if ":" in period:
            raise NotExpressible("a period shorter than a day")
        where = case.get("where_filter", "")
        if "render_time_constraint" in where:
            period, where = " to ".join(re.findall(r"\d{4}-\d\d-\d\d", where)), ""
        named = dict.fromkeys(["render_dimension_template", "render_time_dimension_template"], self.value)
        groups = [{"name": each} for each in case.get("group_bys", [])] + case.get("group_by_objs", [])
        order = [
            (e.lstrip("-") if e.lstrip("-") in self.metrics else self.group(e.lstrip("-")))
            + (" DESC" if e[0] == "-" else "")
            for e in case.get("order_bys", [])
        ]
        by = ", ".join(f"{self.group(**each)} AS by_{place}" for place, each in enumerate(groups))
        return Lookup(
            measures=self.metrics,
            by=by if self.metrics else f"DISTINCT {by}",
            where=_rendered(where, render_metric_template=self.per, **named),
            period=period,
            order=order,
            limit=case.get("limit"),
        )

    def per(self, metric, entities):
        if metric in self.catalog.file.not_imported:
            raise LookupError(metric)
        assert entities[0].endswith("listing")
        return f"per({LISTINGS}, {metric})"

    def group(self, name, grain="", date_part=""):
        if name.rpartition("__")[2] in GRAINS:
            name, _, grain = name.rpartition("__")
        if date_part:
            return f"EXTRACT({date_part.replace('dow', 'isodow')} FROM {self.value(name)})"
        if name == "metric_time" and self.metrics:  # a metric's own default grain is a matter of display
            grain = grain or {"largest_listing": "month", "simple_subdaily_metric_default_hour": "hour"}.get(
                self.metrics[0], "day"
            )
        if grain in GRAINS[:4]:
            return f"date_trunc('{grain}', {self.value(name)})"
        if name == "metric_time" and self.metrics:
            return grain
        return (
            f"{grain or 'day'}({self.value(name)})"
            if grain or name.endswith(("__ds", "_at"))
            else self.value(name)
        )

    def value(self, name):
        if name == "metric_time":
            if len(self.dates) != 1:
                raise NotExpressible("a list of the calendar's dates")
            return next(iter(self.dates))
        home = next(iter(self.homes)) if len(self.homes) == 1 else ""
        entity, _, name = name.partition("__")
        if not name:
            return f"{home or LISTINGS}.{entity}_id"
        users = "dim_companies" if "company" in name else "dim_users" + "_latest" * name.endswith("latest")
        table = (OWN | {"listing": LISTINGS, "user": users})[entity]
        if not self.metrics and entity == "user" and "listing__" in str(self.case):
            home = LISTINGS
        return f"{home}.{table}.{name}" if home not in ("", table) else f"{table}.{name}"


def _plain(value):
    """A value in the form that is compared. NULL stays apart from 0."""
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d", value):  # a lookup's label for a month
        value = date.fromisoformat(f"{value}-01")
    if isinstance(value, date):
        return (value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])).isoformat()
    return (
        f"{float(value):.9g}"
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool)
        else value
    )


def _columns(cursor):
    return [each.name for each in cursor.description], [list(map(_plain, row)) for row in cursor]


def outcome(case, catalog, database):
    """Whether a case is matched, refused, not expressible or wrong, and why."""
    try:
        for metric in case.get("metrics", []):
            if metric in catalog.file.not_imported:
                raise LookupError(metric)
        lookup = Translation(case, catalog).lookup()
        sql = guarded_for(catalog, compile_lookup(lookup, catalog).sql(), 10_000).sql
    except LookupError as error:
        return "refused", catalog.file.not_imported[error.args[0]]
    except (NotExpressible, UnsafeSql) as error:
        return "not expressible", str(error)
    _, ours = _columns(database.execute(sql))
    names, theirs = _columns(database.execute(_rendered(case["check_query"])))
    groups = [*case.get("group_bys", []), *map(_column_name, case.get("group_by_objs", []))]
    places = []
    for wanted in [*groups, *case.get("metrics", [])]:
        free = [place for place in range(len(names)) if place not in places]
        places.append(min(free, key=lambda e: (names[e] != wanted, not names[e].startswith(f"{wanted}__"))))
    theirs = [[row[place] for place in places] for row in theirs]
    arranged = list if case.get("check_order") else Counter
    is_same = len(places) == len(names) and arranged(map(tuple, ours)) == arranged(map(tuple, theirs))
    return (
        ("matched", "") if is_same else ("wrong", f"{case['name']}: {lookup!r}: {ours[:9]} != {theirs[:9]}")
    )


def _column_name(group):
    part = group.get("date_part") and f"extract_{group['date_part']}"
    return "__".join(filter(None, [group["name"], part or group.get("grain")]))
