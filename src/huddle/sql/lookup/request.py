"""A lookup's arguments, as a model or a person gives them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from huddle.sql.guard import UnsafeSql

DESCRIPTION = """\
Measure or list the {name} data. Prefer this to SQL, and keep SQL for what it cannot express.
Write no joins: name columns as table.column, in SQL expressions. Each \
aggregate is worked out on its own table, so no row is counted twice. A condition on a table below keeps the \
rows that have such a row. Where two links lead to a table, name the way, as in trip.origin_id.city. Also:
has(table, condition) and NOT has(table): whether a row has related rows.
per(table, measure): a measure for each row of a table, as in avg(per(customer, count(orders))).
overall(measure): over all groups; in `where`, over all rows. share(measure): a percentage of that. \
share(measure, condition): the percentage that meets the condition.
previous(measure), change(measure), growth(measure): against the period before, or with a second argument \
such as '1 year'. growth is a percentage.
during(t.date, 'period'), days_between(first, second), median(x), percentile(x, 0.9)."""


class Refused(UnsafeSql):
    """The lookup has no single meaning, or names something that is not there. The message has the choices."""


class Lookup(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    measures: str = Field(
        "",
        description="Metrics and aggregates, with commas, each with an optional AS name: sum(t.x), "
        "count(TABLE), count(DISTINCT t.x), avg(t.x) FILTER (WHERE ...), or arithmetic on them. "
        "Leave it out to list rows.",
    )
    by: str = Field(
        "",
        description="Groups, with commas: columns, dimensions, or day, week, month, quarter, year, "
        "fiscal_quarter, fiscal_year, weekday or hour, alone or as month(t.date). When listing, the columns, "
        "with DISTINCT first to drop repeats.",
    )
    where: str = Field("", description="A condition on rows, which may name filters.")
    period: str = Field(
        "",
        description="2025, 2025-Q1, 2025-03, 2025-03-15, FY2025, A to B, since A, before A, this year, "
        "last month, or last 30 days (whole ones, before this one). Past 30 days runs up to today. "
        "Add `of t.date` to choose the date.",
    )
    having: str = Field("", description="A condition on measures.")
    order: str = Field("", description="Measures or groups, each with an optional DESC.")
    limit: int | None = Field(None, ge=1, le=1_000_000, description="The most rows to return.")

    @field_validator("measures", "by", "where", "period", "having", "order", mode="before")
    @classmethod
    def _as_text(cls, value: Any, field: ValidationInfo) -> Any:
        if not isinstance(value, list):
            return "" if value is None else value
        if field.field_name in ("where", "having"):
            return " AND ".join(f"({each})" for each in value)
        return ", ".join(map(str, value))
