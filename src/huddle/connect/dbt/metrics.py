"""Write dbt's simple, ratio and derived metrics as definitions for the lookup."""

import ast
import re
from collections import Counter
from typing import NamedTuple

from huddle.connect.dbt.expressions import GRAINS, Rows, Sql, rewritten
from huddle.connect.dbt.project import DbtProject
from huddle.connect.dbt.spec import Metric, NotTaken
from huddle.connect.dbt.tables import Placed
from huddle.sql.catalog import Catalog
from huddle.sql.lookup.paths import path_between
from huddle.sql.source_files import Definition

# Where there are no rows, MetricFlow's counts are NULL and a lookup's are 0. A formula tells them apart.
_ROWS = "nullif(count({table}), 0)"
_COUNTS = {
    "count": "sum(CASE WHEN ({value}) IS NULL THEN 0 ELSE 1 END)",
    "count_distinct": "CASE WHEN count({table}) > 0 THEN count(DISTINCT {value}) END",
    "sum_boolean": "sum(CASE WHEN {value} THEN 1 ELSE 0 END)",
}
_AGGREGATES = _COUNTS | {each: each + "({value})" for each in ("sum", "min", "max", "median")}
_AGGREGATES |= {"average": "avg({value})", "percentile": "percentile{kind}({value}, {share})"}
_HARMLESS = {"label", "meta", "group", "tags", "hidden", "time_granularity", "create_metric_display_name"}
_REASONS = {
    "non_additive_dimension": "it takes only the first or last rows of each period",
    "join_to_timespine": "it adds a row for each period with no data (join_to_timespine)",
    "offset_to_grain": "it looks back to the start of a period (offset_to_grain)",
    "use_approximate_percentile": "it is an approximate percentile",
}
_CALL = re.compile(r"{{-?(.*?)-?}}", re.S)


class Meaning(NamedTuple):
    definition: Definition
    sql: Sql
    homes: list[Placed]  # the semantic models that it measures


class Metrics:
    def __init__(self, project: DbtProject, catalog: Catalog, placed: list[Placed]) -> None:
        self._catalog, self._rows = catalog, Rows(catalog, placed)
        self._homes = {each.name: home for home in placed for each in home.model.measures}
        measures = [each for model in project.semantic_models for each in model.measures]
        self._measures = {each.name: each for each in measures}
        self._repeated = [
            {name for name, times in Counter(each.name for each in listed).items() if times > 1}
            for listed in (project.metrics, measures)
        ]
        self.all = {
            each.name: Metric(
                name=each.name, description=each.description, type="simple", measure=Metric(name=each.name)
            )
            for each in measures
            if each.create_metric
        } | {each.name: each for each in project.metrics}

    def meaning(self, name: str, filters: tuple[str, ...] = (), within: tuple[str, ...] = ()) -> Meaning:
        """A metric's definition, with the further `filters` of one that uses it. Raises NotTaken."""
        if name not in self.all or name in within or name in self._repeated[0]:
            problem = "by itself" if name in within else "twice" if name in self.all else "nowhere"
            raise NotTaken(f"the metric {name} is defined {problem}")
        metric, within = self.all[name], (*within, name)
        if metric.type not in ("simple", "ratio", "derived"):
            raise NotTaken(f"a lookup has no {metric.type or 'untyped'} metrics")
        _check_settings(metric)
        if metric.type == "simple":
            return self._simple(metric, filters, within)
        formula, inputs = metric.expr, {each.alias or each.name: each for each in metric.metrics}
        if metric.type == "ratio" and metric.numerator and metric.denominator:
            formula, inputs = "", {"above": metric.numerator, "below": metric.denominator}
        elif not (formula and inputs):
            raise NotTaken("its inputs are not all given")
        used = {
            key.lower(): self._input(each, (*filters, *metric.filter), within) for key, each in inputs.items()
        }

        def meaning(word: str) -> Sql:
            if word.lower() not in used:
                raise NotTaken(f"{word} is not one of its inputs")
            return used[word.lower()].sql if formula else used[word].sql._replace(is_whole=False)

        sql = rewritten(formula or "above / below", self._catalog, meaning)
        dates = [each.definition.date for each in used.values()]
        homes = [home for each in used.values() for home in each.homes]
        # Each input keeps its own date. This one only says that the metric has dates.
        return Meaning(Definition(sql=sql.text, date=dates[0] if all(dates) else ""), sql, homes)

    def _simple(self, metric: Metric, more: tuple[str, ...], within: tuple[str, ...]) -> Meaning:
        """`more` is not part of the definition, but of the SQL by which another metric uses it."""
        used = metric.measure or Metric()
        if used.name not in self._measures or used.name in self._repeated[1]:
            raise NotTaken(f"it needs exactly one measure named {used.name!r}")
        measure = self._measures[used.name]
        _check_settings(used, measure)
        if not (home := self._homes.get(measure.name)):
            raise NotTaken("its semantic model was not imported")
        if measure.agg not in _AGGREGATES or (measure.agg == "percentile" and measure.percentile is None):
            raise NotTaken(f"the aggregation {measure.agg!r} is unknown or incomplete")
        is_of_rows = (measure.agg, measure.expr.strip()) in (("sum", "1"), ("count", "1"), ("count", "*"))
        value = Sql("", True) if is_of_rows else self._rows.value(measure.expr or measure.name, home.table)
        is_discrete = measure.use_discrete_percentile or measure.percentile_type == "discrete"
        sql = (_ROWS if is_of_rows else _AGGREGATES[measure.agg]).format(
            table=self._catalog.written(home.table),
            value=value.text,
            kind="_disc" if is_discrete else "",
            share=measure.percentile,
        )
        fills = [e.fill_nulls_with for e in (metric, used, measure) if e.fill_nulls_with is not None]
        sql = f"coalesce({sql}, {fills[0]})" if fills else sql
        when = measure.agg_time_dimension or home.model.agg_time_dimension
        if not (time := home.dimension(when)):
            raise NotTaken(
                f"{when} is not a dimension of its model" if when else "it has no agg_time_dimension"
            )
        grain = time.time_granularity if time.time_granularity in GRAINS[GRAINS.index("week") :] else ""
        where, further = (
            self._condition(each, home, when, within)
            for each in ((*measure.filter, *used.filter, *metric.filter), more)
        )
        name = self._catalog.quoted(metric.name)
        is_whole = measure.agg in _COUNTS or (value.is_whole and measure.agg in ("sum", "min", "max"))
        return Meaning(
            Definition(sql=sql, where=where, date=self._rows.element(time, home.table, grain=grain)),
            Sql(f"coalesce({name}) FILTER (WHERE {further})" if further else name, is_whole, bool(fills)),
            [home],
        )

    def _input(self, used: Metric, filters: tuple[str, ...], within: tuple[str, ...]) -> Meaning:
        """A metric as part of another. It goes by its name if it can, so that the user's edits carry over."""
        _check_settings(used)
        filters = (*filters, *used.filter)
        found = self.meaning(used.name, filters, within)
        text = found.sql.text if filters else self._catalog.quoted(used.name)
        if used.offset_window:
            if not (length := re.fullmatch(r"(\d+) +(day|week)s?", used.offset_window.strip().lower())):
                raise NotTaken("only an offset_window of days or weeks is the same in a lookup")
            if any(re.search("TimeDimension|metric_time", each) for each in filters):
                raise NotTaken("it has both an offset_window and a filter on time")
            text = f"moved({text}, '{length[1]} {length[2]}{'' if length[1] == '1' else 's'}')"
        return found._replace(sql=found.sql._replace(text=text))

    def _condition(self, filters: tuple[str, ...], home: Placed, when: str, within: tuple[str, ...]) -> str:
        calls: dict[str, Sql] = {}

        def named(call: re.Match[str]) -> str:
            calls[name := f"dbt_call_{len(calls)}"] = self._called(call[1].strip(), home, when, within)
            return name

        def meaning(name: str) -> Sql:
            if name not in calls:
                raise NotTaken(f"its filter names {name} outside Dimension() or Entity()")
            return calls[name]

        parts = [rewritten(_CALL.sub(named, each), self._catalog, meaning).text for each in filters]
        return " AND ".join(f"({each})" if parts[1:] else each for each in parts)

    def _called(self, text: str, home: Placed, when: str, within: tuple[str, ...]) -> Sql:
        """What one {{ ... }} of a filter stands for."""
        function, given, named = _arguments(text)
        match (
            function,
            [*given, *(named.pop(e) for e in ("time_granularity_name", "group_by") if e in named)],
        ):
            case "Metric", [str(name), [str(entity)]] if not named:
                return self._per(name, entity, home, within)
            case ("Dimension" | "Entity", [str(name)]) | (
                "TimeDimension",
                [str(name)] | [str(name), str()],
            ) as call:
                way = named.pop("entity_path", [])
                if isinstance(way, list) and not named:
                    name = "__".join([*map(str, way), re.sub(r"^metric_time(?=__|$)", when, name)])
                    return Sql(self._rows.reached(home, name, "".join(map(str, call[1][1:])).lower()), True)
        raise NotTaken(f"its filter uses {text}, which only dbt can run")

    def _per(self, name: str, entity: str, home: Placed, within: tuple[str, ...]) -> Sql:
        found, own = self._input(Metric(name=name), (), within), home.entity(entity)
        others = [each for each in found.homes if each is not home]
        # per() finds its own way, which must be the entity's.
        is_by_entity = all(
            path_between(self._catalog, each.table, home.table) == (self._rows.link(each, entity, home),)
            for each in others
        )
        if not own or found.sql.fills or not is_by_entity:
            raise NotTaken(f"a lookup cannot work out {name} for each {entity} of {home.table} as dbt does")
        return found.sql._replace(text=f"per({self._rows.element(own, home.table)}, {found.sql.text})")


def _arguments(text: str) -> tuple[str, list[object], dict[str | None, object]]:
    """The name and the arguments of a call that has only constants. The name is empty for anything else."""
    try:
        match ast.parse(text, mode="eval").body:
            case ast.Call(ast.Name(name), given, named):
                return (
                    name,
                    [*map(ast.literal_eval, given)],
                    {e.arg: ast.literal_eval(e.value) for e in named},
                )
    except (SyntaxError, ValueError, TypeError):
        pass
    return "", [], {}


def _check_settings(*entries: Metric) -> None:
    """Refuse a setting that is not understood, since it may change the figure."""
    for setting, value in (each for entry in entries for each in (entry.model_extra or {}).items()):
        if value and setting not in _HARMLESS:
            raise NotTaken(_REASONS.get(setting, f"its setting {setting} is not known"))
