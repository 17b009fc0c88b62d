"""The page's routes for text: an answer as a tree of safe elements, and a figure's place in its source."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field

from huddle.documents.prose import (
    Node,
    Text,
    tree_of,
)
from huddle.grounding.figures import NUMERAL, figure_at, numeral_value, read_figures, spelled_figures
from huddle.grounding.links import without_urls
from huddle.grounding.notation import Kind

_FURTHEST = 0.34  # the largest relative gap that is still highlighted, about that from 1 to 1.5

router = APIRouter()


@router.post("/prose")
def prose(texts: Annotated[list[Text], Body(max_length=50)]) -> list[list[Node]]:
    return list(map(tree_of, texts))


class Search(BaseModel):
    figure: str = Field(max_length=1000)
    text: str = Field(max_length=100_000)


@router.post("/highlights")
def highlights(search: Search) -> list[str]:
    """Split a text around the numbers nearest in value to a figure. Every second piece is to be highlighted.

    A citation names the text that a figure came from, but no place in it.
    """
    text, sought = search.text, list(_sizes_of(search.figure))
    gaps: dict[tuple[int, int], float] = {}
    for span, size in _numbers_in(without_urls(text)):
        gap = min((abs(size - each) / (max(size, each) or 1) for each in sought), default=math.inf)
        gaps[span] = min(gap, gaps.get(span, math.inf))
    nearest = min([_FURTHEST, *gaps.values()])
    ends = sorted(end for span, gap in gaps.items() if gap <= nearest + 1e-12 for end in span)
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


def _sizes_of(written: str) -> Iterator[float]:
    """Yield each number that a written figure may mean, such as both 5 and 0.05 for "5%"."""
    figures = [*read_figures(written), *spelled_figures(written)]
    for figure in (reading for each in figures for reading in each.readings()):
        yield from (figure.value, figure.value / 100) if figure.kind is Kind.PERCENT else (figure.value,)
    if not figures:
        yield from map(numeral_value, NUMERAL.findall(written))


def _numbers_in(text: str) -> Iterator[tuple[tuple[int, int], float]]:
    for numeral in NUMERAL.finditer(text):
        if figure := figure_at(text, *numeral.span()):
            yield from ((numeral.span(), each.value) for each in figure.readings())
        elif len(numeral[0]) == 4:  # in what code printed, 2041 may be an amount
            yield numeral.span(), numeral_value(numeral[0])
    for figure in spelled_figures(text):
        yield (figure.start, figure.start + len(figure.written)), figure.value
