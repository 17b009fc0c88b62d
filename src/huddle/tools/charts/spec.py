"""The Vega-Lite spec. Its fields have fixed names, so no label or column name is ever read as code."""

import textwrap
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from huddle.tools.charts.marks import Kind, Mark, all_numbers, as_date, as_year, in_time_order

Spec = dict[str, Any]

_WIDTH, _HEIGHT = 640, 360
_CHARACTERS_ACROSS = 90
_MAX_FIGURES_ON_BARS = 12
_MAX_DOTS_ON_LINES = 60
_MAX_TICKS = 12
_CONFIG = {
    "font": "Liberation Sans",  # it comes with vl-convert
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "fontSize": 17,
        "subtitleFontSize": 12,
        "subtitleColor": "#a33",
        "offset": 14,
    },
    "axis": {"labelFontSize": 12, "titleFontSize": 13, "titlePadding": 10, "gridColor": "#e8e8e8"},
    "legend": {"labelFontSize": 12, "labelLimit": 260, "symbolOpacity": 1},
}


@dataclass(frozen=True)
class Wording:
    title: str
    x_title: str = ""
    y_title: str = ""
    notes: tuple[str, ...] = ()


def build_spec(kind: Kind, marks: list[Mark], wording: Wording) -> Spec:
    labels = list(dict.fromkeys(mark.label for mark in marks))
    series = list(dict.fromkeys(mark.series for mark in marks))
    times = in_time_order(labels)
    continuous = None if kind == "bar" else _continuous_axis(labels)
    crowded = len(labels) * (max(map(len, labels)) + 2) > _CHARACTERS_ACROSS
    sideways = kind == "bar" and crowded and not times
    along, across = ("y", "x") if sideways else ("x", "y")
    places, position = continuous or _label_axis(times or labels, sideways)
    values = [mark.value or 0 for mark in marks]
    encoding: Spec = {
        along: {"field": "place", "title": wording.x_title or None, **position},
        across: {"field": "value", "title": wording.y_title or None, **_number_axis(values, kind == "bar")},
    }
    if len(series) > 1 or series[0]:
        legend = {"title": None, "labelExpr": "names[datum.value]"}
        encoding["color"] = {"field": "series", "type": "nominal", "legend": legend}
        if kind == "bar":
            encoding[f"{along}Offset"] = {"field": "series", "type": "nominal"}
    layers: list[Spec] = [{"mark": _shape(kind, len(marks), len(labels))}]
    if kind == "bar" and (sideways or len(marks) <= _MAX_FIGURES_ON_BARS):
        layers.append(_figures_on_bars(sideways))
    rows = [
        {
            "place": places[mark.label],
            "value": mark.value,
            "series": series.index(mark.series),
            **({"figure": _figure(mark.value or 0)} if len(layers) > 1 else {}),
        }
        for mark in marks
    ]
    return {
        "title": {"text": textwrap.wrap(wording.title, 70), "subtitle": list(wording.notes) or ""},
        "width": _WIDTH,
        "height": max(120, len(labels) * (16 * len(series) + 6)) if sideways else _HEIGHT,
        "padding": 16,
        "background": "white",
        "data": {"values": rows},
        "encoding": encoding,
        "layer": layers,
        "params": [
            {"name": "labels", "value": _shortened(times or labels) if continuous is None else []},
            {"name": "names", "value": series},
        ],
        "config": _CONFIG,
    }


def _shape(kind: Kind, marks: int, labels: int) -> Spec:
    if kind == "scatter":
        return {"type": "circle", "size": 70 if marks < 200 else 16, "opacity": 0.85 if marks < 200 else 0.4}
    return {"type": "line", "point": labels <= _MAX_DOTS_ON_LINES} if kind == "line" else {"type": "bar"}


def _figures_on_bars(sideways: bool) -> Spec:
    below = "datum.value < 0"
    offset = (
        {"align": {"expr": f"{below} ? 'right' : 'left'"}, "dx": {"expr": f"{below} ? -4 : 4"}}
        if sideways
        else {"dy": {"expr": f"{below} ? 9 : -8"}}
    )
    return {
        "mark": {"type": "text", "fontSize": 11, **offset},
        "encoding": {"text": {"field": "figure"}, "color": {"value": "#333"}},
    }


def _figure(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if size <= abs(value) < 1e15 and abs(value) >= 1e7:
            return f"{value / size:.4g}{letter}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.6g}"


def _number_axis(values: list[float], from_zero: bool) -> Spec:
    axis: Spec = {"tickCount": 7}
    if all(float(value).is_integer() for value in values):
        ends = [*values, 0] if from_zero else values
        axis["tickCount"] = min(7, max(ends) - min(ends)) or 1  # no ticks between whole numbers
    if max(map(abs, values)) >= 1e7:
        axis["labelExpr"] = "replace(format(datum.value, '~s'), 'G', 'B')"
    scale = {"zero": True} if from_zero else {"zero": False, "padding": 10}
    return {"type": "quantitative", "scale": scale, "axis": axis, "stack": None}


def _continuous_axis(labels: list[str]) -> tuple[dict[str, float], Spec] | None:
    """Where each label lies and the axis, if the labels are numbers or dates, whose gaps mean something."""
    if len(labels) == 1:
        return None
    if all_numbers(labels):
        places = {label: float(label) for label in labels}
        position = _number_axis(list(places.values()), from_zero=False)
        if all(map(as_year, labels)):
            position["scale"]["nice"] = False
            years = range(int(min(labels)), int(max(labels)) + 1)
            step = next(step for step in (1, 2, 5, 10, 50) if len(years) <= step * _MAX_TICKS)
            position["axis"] = {"format": "d", "values": [year for year in years if year % step == 0]}
        return places, position
    dates = {label: date for label in labels if (date := as_date(label))}
    if len(dates) < len(labels):
        return None
    places = {label: date.replace(tzinfo=UTC).timestamp() * 1000 for label, date in dates.items()}
    axis = {"format": _date_format(list(dates.values())), "labelSeparation": 8, "labelFlush": False}
    first, last = min(dates.values()), max(dates.values())
    ticks: Spec = {"tickCount": 8}
    if len(labels) <= _MAX_TICKS:
        ticks = {"values": sorted(places.values())}
    elif (last - first).days > 4 * 365:
        ticks["format"] = "%Y"
        ticks["tickCount"] = {"interval": "year", "step": 1 + (last.year - first.year) // _MAX_TICKS}
    return places, {"type": "temporal", "scale": {"type": "utc", "padding": 10}, "axis": axis | ticks}


def _date_format(dates: list[datetime]) -> str:
    if any(date.time() != datetime.min.time() for date in dates):
        return "%-d %b %H:%M"
    if any(date.day != 1 for date in dates):
        return "%-d %b %Y"
    return "%b %Y" if any(date.month != 1 for date in dates) else "%Y"


def _shortened(labels: list[str]) -> list[str]:
    dates = [date for label in labels if (date := as_date(label))]
    return [date.strftime(_date_format(dates)) for date in dates] if len(dates) == len(labels) else labels


def _label_axis(labels: list[str], sideways: bool) -> tuple[dict[str, float], Spec]:
    crowded = len(labels) * (max(map(len, _shortened(labels))) + 2) > _CHARACTERS_ACROSS
    axis = {
        "labelExpr": "labels[datum.value]",
        "labelAngle": -45 if crowded and not sideways else 0,
        "labelLimit": 320,
        "labelOverlap": not sideways and len(labels) > 30,
        "maxExtent": 340,
    }
    return {label: place for place, label in enumerate(labels)}, {"type": "ordinal", "axis": axis}
