"""Find the one way from a table to another along a catalog's links, or refuse with the choices."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from huddle.sql.catalog import CACHED_CATALOGS, Catalog
from huddle.sql.lookup.request import Refused

_LONGEST = 8
_MOST_CHOICES = 4


class Hop(NamedTuple):
    """One link, followed in one direction."""

    start: str
    columns: tuple[str, ...]
    end: str
    key: tuple[str, ...]
    is_up: bool  # from the table that has the link to the one that it points at
    to_one: bool

    def undoes(self, other: "Hop") -> bool:
        return self[:4] == (other.end, other.key, other.start, other.columns)


class SeveralWays(Refused):
    def __init__(self, message: str, table: str, nearest: str) -> None:
        """`nearest` is the way to `table` that is shorter than all others, if there is one."""
        super().__init__(message)
        self.table, self.nearest = table, nearest


Path = tuple[Hop, ...]
_Kind = Callable[[Hop], bool]

# A way of an earlier kind is what people mean, whatever ways of later kinds there are.
_KINDS: tuple[_Kind, ...] = (lambda hop: hop.is_up, lambda hop: hop.to_one, lambda hop: not hop.is_up)


@lru_cache(CACHED_CATALOGS)
def hops_from(catalog: Catalog) -> dict[str, list[Hop]]:
    found: dict[str, list[Hop]] = defaultdict(list)
    for name, table in catalog.tables.items():
        for columns, to, key in dict.fromkeys((tuple(e.columns), e.to, tuple(e.key)) for e in table.links):
            is_unique = any(set(each.columns) <= set(columns) for each in table.keys)
            found[name].append(Hop(name, columns, to, key, True, True))
            found[to].append(Hop(to, key, name, columns, False, is_unique))
    return {name: found[name] for name in catalog.tables}


def is_to_one(path: Path) -> bool:
    return all(hop.to_one for hop in path)


def turns_down(path: Path) -> bool:
    """Whether a path goes up to a shared row and down again, so that its two ends are only cousins."""
    return any(first.is_up and not second.to_one for first, second in pairwise(path))


def reaches_one(catalog: Catalog, start: str, end: str) -> bool:
    """Whether a row of `start` leads to at most one row of `end`, by some way."""
    return _shortest(catalog, start, end, _KINDS[1]) is not None


@lru_cache(4096)
def path_between(catalog: Catalog, start: str, end: str) -> Path:
    if start == end:
        return ()
    for kind in (*_KINDS, None):
        if (best := _shortest(catalog, start, end, kind)) is None:
            continue
        others = (_shortest(catalog, start, end, kind, without=hop) for hop in best)
        # Nearly any two tables have some longer, roundabout way between them.
        ways = dict.fromkeys([best, *(each for each in others if each and (kind or len(each) == len(best)))])
        if len(ways) == 1:
            return best
        choices = " or ".join(f"{written(catalog, way)}.COLUMN" for way in list(ways)[:_MOST_CHOICES])
        is_nearest = all(len(way) > len(best) for way in list(ways)[1:])
        raise SeveralWays(
            f"There is more than one way from {start} to {end}. Write {choices}.",
            catalog.written(end),
            written(catalog, best) if is_nearest else "",
        )
    raise Refused(f"No link leads from {start} to {end}, so they cannot be combined.")


def named_hop(catalog: Catalog, table: str, name: str) -> Hop | None:
    """The hop that a name stands for after `table.`: a linking column, or a linked table."""
    hops = hops_from(catalog)[table]
    fitting = [hop for hop in hops if hop.is_up and name.lower() == hop.columns[0].lower()]
    fitting = fitting or [hop for hop in hops if name.lower() in map(str.lower, _names(catalog, hop))]
    if len(fitting) > 1:
        choices = " or ".join(f"{written(catalog, (hop,))}.COLUMN" for hop in fitting[:_MOST_CHOICES])
        raise Refused(f"{table}.{name} could follow more than one link. Write {choices}.")
    return fitting[0] if fitting else None


def written(catalog: Catalog, path: Path) -> str:
    """A path as a lookup names it: by each table, or by the link's column where that is not enough."""

    def name_of(hop: Hop) -> str:
        others = [each for each in hops_from(catalog)[hop.start] if each != hop]
        taken = {name for each in others for name in _names(catalog, each)}
        return next((name for name in _names(catalog, hop) if name not in taken), hop.columns[0])

    return ".".join([catalog.written(path[0].start), *(catalog.quoted(name_of(hop)) for hop in path)])


def _names(catalog: Catalog, hop: Hop) -> Iterator[str]:
    table = catalog.place(hop.end)[1]
    yield table
    yield hop.columns[0] if hop.is_up else f"{table}_by_{hop.key[0]}"


def _shortest(
    catalog: Catalog, start: str, end: str, kind: _Kind | None, without: Hop | None = None
) -> Path | None:
    hops, ways, reached = hops_from(catalog), dict[str, Path]({start: ()}), [start]
    for table in reached:
        if end in ways or len(ways[table]) == _LONGEST:
            break
        for hop in hops[table]:
            if hop.end not in ways and hop != without and (not kind or kind(hop)):
                ways[hop.end] = (*ways[table], hop)
                reached.append(hop.end)
    return ways.get(end)
