"""Parse a lookup's expressions, in the source's own dialect, and write them back as SQL."""

import re
from collections.abc import Iterator
from typing import Any

import sqlglot
from sqlglot import ErrorLevel, TokenType, exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.postgres import PostgresParser

from huddle.sql.catalog import Catalog
from huddle.sql.guard import check_text
from huddle.sql.lookup.request import Refused
from huddle.sql.mysql_guard import AsWritten

_WORD = re.compile(r"[^\W\d]\w*")
_BEFORE_A_NAME = (TokenType.L_PAREN, TokenType.COMMA, TokenType.SELECT, TokenType.DISTINCT)
_AFTER_A_NAME = (TokenType.R_PAREN, TokenType.COMMA)


class _Parser(PostgresParser):
    FUNCTIONS = {}  # noqa: RUF012


class _PostgresAsWritten(Postgres):
    """PostgreSQL with its functions left as written, as `AsWritten` leaves MySQL's."""

    Parser = _Parser


_DIALECTS = {"postgres": _PostgresAsWritten, "mysql": AsWritten}


def parse_list(text: str, catalog: Catalog) -> list[exp.Expr]:
    """Expressions with commas between them, each with an optional AS name."""
    return _parsed(f"SELECT {text}\n", text, "expressions", catalog) if text.strip() else []


def parse_one(text: str, catalog: Catalog) -> exp.Expr:
    if len(found := parse_list(text, catalog)) != 1 or isinstance(found[0], exp.Alias):
        raise Refused(f"{text[:80]!r} must be one expression. Join conditions with AND or OR.")
    return found[0]


def parse_order(text: str, catalog: Catalog) -> list[exp.Ordered]:
    if not text.strip():
        return []
    return list(_parsed(f"SELECT ORDER BY {text}\n", text, "order", catalog).expressions)


def parse_select(text: str, catalog: Catalog) -> exp.Select:
    """A whole query with no WITH."""
    check_text(text)
    try:
        query = sqlglot.parse_one(text, _DIALECTS[catalog.dialect])
    except (SqlglotError, RecursionError):
        query = None
    if not isinstance(query, exp.Select) or query.ctes:
        raise Refused("That cannot be read as SQL.")
    return query


def as_sql(node: exp.Expr, catalog: Catalog) -> str:
    try:
        return node.sql(_DIALECTS[catalog.dialect], comments=False, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        raise Refused(f"That cannot be written for this database: {error}") from None


def call_of(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    """A function's name in lower case, and its arguments. The name is empty for any other node."""
    return (node.name.lower(), node.expressions) if isinstance(node, exp.Anonymous) else ("", [])


def name_parts(node: exp.Expr) -> list[str]:
    """The parts of a name such as `a.b.c`. Empty for any other node."""
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return [*first, node.expression.name] if (first := name_parts(node.this)) else []
    return [part.name for part in node.parts] if isinstance(node, exp.Column) else []


def conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    """The conditions that an AND joins."""
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        for part in condition.flatten():
            yield from conjuncts(part)
    else:
        yield condition


def _parsed(statement: str, text: str, part: str, catalog: Catalog) -> Any:
    check_text(text)
    try:
        query, *more = sqlglot.parse(_with_quoted_names(statement, catalog), _DIALECTS[catalog.dialect])
    except SqlglotError as error:
        reason = error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else ""
        raise Refused(f"{text[:200]!r} cannot be read{f', at {reason!r}' if reason else ''}.") from None
    given = [name for name, value in query.args.items() if value] if query else []
    if (
        more
        or not isinstance(query, exp.Select)
        or given != [part]
        or len(list(query.find_all(exp.Select))) > 1
    ):
        raise Refused(f"{text[:200]!r} must be only expressions, with no SELECT, FROM or other clause.")
    return query.args[part]


def _with_quoted_names(statement: str, catalog: Catalog) -> str:
    """Quote the names that are also keywords, as in `order.total` and `count(order)`."""
    tokens = sqlglot.tokenize(statement, _DIALECTS[catalog.dialect])
    kinds = [*(token.token_type for token in tokens), TokenType.COMMA]
    for place in reversed(range(1, len(tokens))):
        token, before, after = tokens[place], kinds[place - 1], kinds[place + 1]
        word = statement[token.start : token.end + 1]
        stands_alone = before in _BEFORE_A_NAME and after in _AFTER_A_NAME and catalog.tables_named(word)
        if _WORD.fullmatch(word) and (TokenType.DOT in (before, after) or stands_alone):
            quoted = exp.to_identifier(word, quoted=True).sql(catalog.dialect)
            statement = statement[: token.start] + quoted + statement[token.end + 1 :]
    return statement
