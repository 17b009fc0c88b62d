"""A lookup's `period` as ranges of days, and the SQL that groups dates by month, quarter and so on."""

import re
from calendar import monthrange
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from huddle.sql.lookup.request import Refused

# In which "today" is told. None is this machine's.
time_zone: ContextVar[tzinfo | None] = ContextVar("time_zone", default=None)


def current_day() -> date:
    return datetime.now(time_zone.get()).date()


class Length(NamedTuple):
    months: int = 0
    days: int = 0

    def after(self, day: date, times: int = 1) -> date:
        year, month = divmod(day.year * 12 + day.month - 1 + self.months * times, 12)
        moved = date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
        return moved + timedelta(self.days * times)


class Days(NamedTuple):
    first: date | None
    end: date | None  # the day after the last
    is_in_days: bool = False  # it was given as so many days, so it is no month even if it fits one

    @property
    def length(self) -> Length:
        if not (self.first and self.end):
            raise Refused("A period with an open end has no period before it. Give both ends.")
        if self.first.day == self.end.day == 1 and not self.is_in_days:
            return Length(months=(self.end.year - self.first.year) * 12 + self.end.month - self.first.month)
        return Length(days=(self.end - self.first).days)

    def earlier(self, by: Length) -> "Days":
        first, end = (day and by.after(day, -1) for day in (self.first, self.end))
        if end and self.end and not by.days and end.day < self.end.day:  # a shorter month is taken whole
            end += timedelta(1)
        return Days(first, end)

    def in_words(self) -> str:
        last = self.end and self.end - timedelta(1)
        start, stop = (f"{day.day} {day:%b %Y}" if day else "" for day in (self.first, last))
        if start and stop:
            return f"on {start}" if start == stop else f"from {start} to {stop}"
        return f"from {start}" if start else f"up to {stop}"


LENGTHS = {
    "day": Length(days=1),
    "week": Length(days=7),
    "month": Length(1),
    "quarter": Length(3),
    "year": Length(12),
    "fiscal_quarter": Length(3),
    "fiscal_year": Length(12),
}
# For each grain: the SQL that groups a date, and the SQL that labels such a group.
_GRAINS = {
    "postgres": {
        "day": ("CAST({0} AS date)", "{0}"),
        "week": ("date_trunc('week', CAST({0} AS timestamp))", "CAST({0} AS date)"),
        "month": ("date_trunc('month', CAST({0} AS timestamp))", "to_char({0}, 'YYYY-MM')"),
        "quarter": ("date_trunc('quarter', CAST({0} AS timestamp))", "to_char({0}, 'YYYY-\"Q\"Q')"),
        "year": ("date_part('year', {0})", "CAST({0} AS integer)"),
        "weekday": ("to_char({0}, 'FMDay')", "{0}"),
        "hour": ("date_part('hour', {0})", "CAST({0} AS integer)"),
    },
    "mysql": {
        "day": ("DATE({0})", "{0}"),
        "week": ("SUBDATE(DATE({0}), WEEKDAY({0}))", "{0}"),
        "month": ("DATE_FORMAT({0}, '%Y-%m')", "{0}"),
        "quarter": ("CONCAT(YEAR({0}), '-Q', QUARTER({0}))", "{0}"),
        "year": ("YEAR({0})", "{0}"),
        "weekday": ("DAYNAME({0})", "{0}"),
        "hour": ("HOUR({0})", "{0}"),
    },
}
GRAINS = (*LENGTHS, "weekday", "hour")
_UNIT = r"((?:fiscal[ _])?(?:year|quarter)|month|week|day)s?"
_FORMS = (
    "Write 2025, 2025-Q1, 2025-03, 2025-03-15, FY2025, FY2025-Q1, A to B, since A, before A, today, "
    "this year, last month, last 30 days or past 30 days. Commas join several."
)


def read_length(text: str) -> Length:
    if not (found := re.fullmatch(rf"(\d{{1,4}}) {_UNIT}", text.strip().lower())):
        raise Refused(f"{text!r} is not a length of time. Write one such as '1 year' or '14 days'.")
    return Length(*(int(found[1]) * each for each in LENGTHS[found[2].replace(" ", "_")]))


def read_period(text: str, today: date, fiscal_start: int) -> list[Days]:
    """The ranges that a period names. A fiscal year has the number of the year in which it ends."""
    try:
        return [_range(" ".join(each.lower().split()), today, fiscal_start) for each in text.split(",")]
    except Refused:
        raise
    except (ValueError, OverflowError):
        raise Refused(f"{text[:80]!r} is not a period. {_FORMS}") from None


def later(sql: str, by: Length, dialect: str) -> str:
    """SQL for a date that is moved forward."""
    for amount, unit in zip(by, ("MONTH", "DAY"), strict=True):
        interval = f"'{amount} {unit.lower()}'" if dialect == "postgres" else f"{amount} {unit}"
        sql = f"({sql} + INTERVAL {interval})" if amount else sql
    return sql


def grain_sql(grain: str, sql: str, dialect: str, fiscal_start: int) -> str:
    if grain.startswith("fiscal_"):
        sql = later(sql, Length((13 - _known(fiscal_start)) % 12), dialect)
    return _GRAINS[dialect][grain.removeprefix("fiscal_")][0].format(sql)


def label_sql(grain: str, sql: str, dialect: str) -> str:
    label = _GRAINS[dialect][grain.removeprefix("fiscal_")][1].format(sql)
    if not grain.startswith("fiscal_"):
        return label
    return f"('FY' || {label})" if dialect == "postgres" else f"CONCAT('FY', {label})"


def _known(fiscal_start: int) -> int:
    if not fiscal_start:
        raise Refused("The source's file has no `fiscal_year_starts`, so its fiscal year is not known.")
    return fiscal_start


def _range(text: str, today: date, fiscal_start: int) -> Days:
    if found := re.fullmatch(r"(since|from|after|before|until) (?!.* to )(.+)", text):
        first, end = _whole(found[2], today, fiscal_start)
        open_ended = {"after": Days(end, None), "before": Days(None, first), "until": Days(None, end)}
        return open_ended.get(found[1], Days(first, None))
    ends = [_whole(each, today, fiscal_start) for each in text.removeprefix("from ").split(" to ", 1)]
    if ends[0][0] >= ends[-1][1]:
        raise Refused(f"The period {text!r} ends before it starts.")
    return Days(ends[0][0], ends[-1][1], bool(re.fullmatch(r"\w+ \d+ (day|week)s|past .*", text)))


def _whole(text: str, today: date, fiscal_start: int) -> tuple[date, date]:
    """The first day of one named stretch of time, and the day after its last."""
    text = {"today": "this day", "yesterday": "last day"}.get(text, text)
    if found := re.fullmatch(rf"(this|last|next) (?:(\d+) )?{_UNIT}", text):
        unit, count = found[3].replace(" ", "_"), int(found[2] or 1)
        start, length = _start_of(unit, today, fiscal_start), LENGTHS[unit]
        first = length.after(start, {"this": 0, "last": -count, "next": 1}[found[1]])
        return first, length.after(first, count)
    if found := re.fullmatch(rf"past (?:(\d+) )?{_UNIT}", text):
        return LENGTHS[found[2].replace(" ", "_")].after(today, -int(found[1] or 1)), today + timedelta(1)
    if found := re.fullmatch(r"(fy ?)?(\d{4})(?:[- ]?([qh])([1-4]))?", text):
        first = date(int(found[2]), 1, 1)
        if found[1]:
            first = Length((13 - _known(fiscal_start)) % 12).after(first, -1)
        length = Length({"q": 3, "h": 6, None: 12}[found[3]])
        if length.months * int(found[4] or 1) <= 12:
            return length.after(first, int(found[4] or 1) - 1), length.after(first, int(found[4] or 1))
    for form, unit in (("%Y-%m-%d", "day"), ("%Y-%m", "month"), ("%B %Y", "month"), ("%b %Y", "month")):
        with suppress(ValueError):
            first = datetime.strptime(text, form).date()
            return first, LENGTHS[unit].after(first)
    raise ValueError(text)


def _start_of(unit: str, today: date, fiscal_start: int) -> date:
    if not (months := LENGTHS[unit].months):
        return today - timedelta(today.weekday() if unit == "week" else 0)
    first_month = _known(fiscal_start) if unit.startswith("fiscal") else 1
    return Length((today.month - first_month) % months).after(today.replace(day=1), -1)
