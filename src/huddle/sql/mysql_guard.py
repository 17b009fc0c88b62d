"""Let one harmless SELECT on a catalog's tables through to MySQL or MariaDB.

What is sent is written afresh from the syntax tree, so nothing that the parser passed over can reach the
server, such as SQL inside a comment.
"""

import re
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any, NamedTuple

import sqlglot
from sqlglot import ErrorLevel, TokenType, exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.errors import SqlglotError
from sqlglot.generator import Generator
from sqlglot.generators.mysql import MySQLGenerator
from sqlglot.parsers.mysql import MySQLParser

from huddle.sql.catalog import RULED_ROW, Catalog
from huddle.sql.guard import QUERY_SECONDS, UnsafeSql, check_text
from huddle.sql.syntax_tree import real_tables

_AGGREGATES = """
    avg bit_and bit_or bit_xor count group_concat max min std stddev stddev_pop stddev_samp sum var_pop
    var_samp variance json_arrayagg json_objectagg
"""
_OTHERS = """
    any_value median percentile_cont percentile_disc cume_dist dense_rank first_value lag last_value lead
    nth_value ntile percent_rank rank row_number grouping cast convert coalesce greatest if ifnull isnull
    least nullif abs acos asin atan atan2 ceil ceiling cos cot degrees exp floor ln log log10 log2 mod pi
    pow power radians rand round sign sin sqrt tan truncate format ascii char_length character_length concat
    concat_ws elt field find_in_set hex instr lcase left length locate lower lpad ltrim md5 mid position
    regexp_instr regexp_like regexp_replace regexp_substr replace reverse right rpad rtrim soundex strcmp
    substr substring substring_index trim ucase upper adddate addtime convert_tz curdate current_date
    current_time current_timestamp curtime date date_add date_format date_sub datediff day dayname
    dayofmonth dayofweek dayofyear extract from_days from_unixtime hour last_day makedate maketime minute
    month monthname now period_add period_diff quarter sec_to_time second str_to_date subdate subtime time
    time_format time_to_sec timediff timestamp timestampadd timestampdiff to_days unix_timestamp utc_date
    utc_timestamp week weekday weekofyear year yearweek json_array json_contains json_extract json_keys
    json_length json_object json_type json_unquote json_valid json_value match against bin bit_count
    bit_length conv crc32 get_format insert json_contains_path json_depth json_overlaps json_query
    json_quote json_search microsecond oct octet_length ord repeat sha1 sha2 space sysdate to_seconds unhex
    utc_time
"""
AGGREGATES = frozenset(_AGGREGATES.split())
FUNCTIONS = AGGREGATES.union(_OTHERS.split())  # those that a query may call


# Reserved words that sqlglot takes for names, and would put in quotes.
_BARE_WORDS = ("dual", "utc_date", "utc_time", "utc_timestamp")
_BEFORE_BRACKETS = """
    all and any as between by case char datetime decimal distinct div else except exists from group having in
    index intersect interval join lateral like not of on or over regexp row select some then union using when
    where xor
"""
_ALLOWED = FUNCTIONS | frozenset(_BEFORE_BRACKETS.split())
_NOT_READING = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor, exp.Hint)
_VARIABLES = (exp.Parameter, exp.SessionParameter, exp.Placeholder, exp.PropertyEQ)
_ALL_ROWS = 2**63 - 1
# Limits for one statement. Each engine takes the other's for a comment.
_MARIADB_LIMITS = (
    f"/*M! SET STATEMENT tx_read_only=1, max_statement_time={QUERY_SECONDS}, "
    "sql_mode='ONLY_FULL_GROUP_BY' FOR */"
)
_MYSQL_LIMITS = f"MAX_EXECUTION_TIME({1000 * QUERY_SECONDS}) SET_VAR(sql_mode='ONLY_FULL_GROUP_BY')"


class _GroupConcat(exp.Expression, exp.AggFunc):
    arg_types = {  # noqa: RUF012
        "expressions": True,
        "distinct": False,
        "order": False,
        "separator": False,
        "limit": False,
    }


class _Parser(MySQLParser):
    FUNCTIONS = {  # noqa: RUF012
        name: build for name, build in MySQLParser.FUNCTIONS.items() if name.lower() not in FUNCTIONS
    }

    def _parse_group_concat(self) -> exp.Expr | None:
        call = _GroupConcat(
            distinct=bool(self._match(TokenType.DISTINCT)),
            expressions=self._parse_csv(self._parse_assignment),
            order=self._parse_order(),
            separator=self._parse_string() if self._match(TokenType.SEPARATOR) else None,
            limit=self._parse_limit(),
        )
        return self.expression(call)

    def _parse_interval_span(self, this: exp.Expr, *args: Any, **kwargs: Any) -> exp.Interval:
        """Put a fraction in brackets, or it becomes text: MySQL rounds 1.5 days but truncates '1.5'."""
        is_a_fraction = this.is_number and not this.is_int
        return super()._parse_interval_span(exp.paren(this) if is_a_fraction else this, *args, **kwargs)


def _group_concat(writer: Generator, call: _GroupConcat) -> str:
    start = "DISTINCT " if call.args.get("distinct") else ""
    separator = f" SEPARATOR {writer.sql(call, 'separator')}" if call.args.get("separator") else ""
    rest = f"{writer.sql(call, 'order')}{separator}{writer.sql(call, 'limit')}"
    return f"GROUP_CONCAT({start}{writer.expressions(call, flat=True)}{rest})"


class _Generator(MySQLGenerator):
    TRANSFORMS = {  # noqa: RUF012
        **MySQLGenerator.TRANSFORMS,
        _GroupConcat: _group_concat,
        exp.RegexpLike: lambda writer, test: writer.binary(test, "REGEXP"),
    }

    def not_sql(self, expression: exp.Not) -> str:
        """Bracket a NOT that is an operand: `a NOT IN (1)` becomes `NOT a IN (1)`, which binds loosely."""
        parent = expression.parent
        if isinstance(parent, exp.Binary | exp.Predicate) and not isinstance(parent, exp.Connector):
            return f"({super().not_sql(expression)})"
        return super().not_sql(expression)

    def identifier_sql(self, expression: exp.Identifier) -> str:
        is_bare = not expression.quoted and expression.name.lower() in _BARE_WORDS
        return expression.name if is_bare else super().identifier_sql(expression)


class AsWritten(MySQL):
    """MySQL with its functions left as written. sqlglot may swap in another, or one that MariaDB lacks."""

    Parser = _Parser
    Generator = _Generator


class Statements(NamedTuple):
    sql: str  # for up to one row more than was asked for
    counting: str  # counts all its rows
    # MariaDB checks GROUP BY only on bare tables. This yields no row, and fails if the grouping is loose.
    grouping: str


def guarded(sql: str, catalog: Catalog, max_rows: int, *, sets_limits: bool) -> Statements:
    """Check a MySQL query, and build the statements to send. With `sets_limits`, each sets its own limits."""
    check_text(sql)
    try:
        query = _one_query(sql)
        _check_functions(query, catalog.file.functions)
        _name_columns(query)
        for column in query.find_all(exp.Column):
            column.set("db", None)  # a subquery is in no database
        names, bare = _names_in(query), query.copy()
        for table in real_tables(query):
            _fence(table, catalog, names)
        for table in real_tables(bare):
            _fence(table, catalog, names, is_bare=True)
        grouping = exp.select("1").from_(bare.subquery("answer")).where(exp.false())
        counting = exp.select("COUNT(*) AS total").from_(query.subquery("answer"))
        limit = query.args.get("limit")
        asked = limit.expression if isinstance(limit, exp.Limit) else None
        if not (asked and asked.is_int and int(asked.name) <= max_rows):
            if isinstance(limit, exp.Fetch):
                raise UnsafeSql("Use LIMIT in place of FETCH.")
            query.set("limit", exp.Limit(expression=exp.Literal.number(max_rows + 1)))
        write = _with_limits if sets_limits else _written
        is_grouped = bare.find(exp.Group, exp.AggFunc) or any(
            call.name.lower() in AGGREGATES for call in bare.find_all(exp.Anonymous)
        )
        return Statements(write(query), write(counting), write(grouping) if is_grouped else "")
    except SqlglotError as error:
        reason = re.sub(r"\x1b\[\d+m", "", " ".join(str(error).split()))[:300]
        raise UnsafeSql(f"The SQL is not valid MySQL: {reason}") from None
    except RecursionError:
        raise UnsafeSql("The SQL is nested too deeply. Write a simpler query.") from None


def _one_query(sql: str) -> exp.Query:
    tokens = sqlglot.tokenize(sql, AsWritten)
    if not tokens or tokens[0].token_type not in (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN):
        raise UnsafeSql("Only SELECT is allowed: the database is read-only.")
    if any(token.token_type == TokenType.DPIPE for token in tokens):
        raise UnsafeSql("In MySQL, || means OR. Join text with CONCAT.")
    statements = [
        each for each in sqlglot.parse(sql, AsWritten) if each and not isinstance(each, exp.Semicolon)
    ]
    if len(statements) != 1:
        raise UnsafeSql(f"Send exactly one SELECT statement; this has {len(statements)}.")
    (query,) = statements
    if not isinstance(query, exp.Query) or query.find(*_NOT_READING):
        raise UnsafeSql("Only SELECT is allowed, with no INTO, lock or hint: the database is read-only.")
    if query.find(*_VARIABLES):
        raise UnsafeSql("Variables and parameters are not allowed. Write the value in its place.")
    return query


def _written(query: exp.Expr) -> str:
    return query.sql(AsWritten, comments=False, unsupported_level=ErrorLevel.RAISE)


def _with_limits(query: exp.Query) -> str:
    _first_select(query).set("hint", exp.Hint(expressions=[exp.var(_MYSQL_LIMITS)]))
    return f"{_MARIADB_LIMITS} {_written(query)}"


def _check_functions(query: exp.Query, further: list[str]) -> None:
    """Refuse a function that is not allowed. It reads the text to be sent, as the parser renames some."""
    plain = query.copy()
    for alias in plain.find_all(exp.TableAlias):
        alias.set("columns", None)  # `totals(a, b)` would look like a call
    tokens = sqlglot.tokenize(_written(plain), AsWritten)
    for (before, word), after in zip(pairwise(tokens), tokens[2:], strict=False):
        is_a_name = word.token_type == TokenType.IDENTIFIER or re.search(r"[\w$]$", word.text)
        if after.token_type == TokenType.L_PAREN and is_a_name:
            name = word.text.lower()
            is_built_in = name.split()[-1:] and name.split()[-1] in _ALLOWED
            is_allowed = is_built_in and word.token_type != TokenType.IDENTIFIER
            if before.token_type == TokenType.DOT or not (
                is_allowed or any(fnmatchcase(name, each.lower()) for each in further)
            ):
                raise UnsafeSql(
                    f"The function {name} is not allowed. Use MySQL's own aggregate, window, maths, text, "
                    "date and JSON functions."
                )


def _names_in(query: exp.Query) -> set[str] | None:
    """Every word of a query that could name a column. None if it uses `*` or a natural join."""
    stars = [star for star in query.find_all(exp.Star) if not isinstance(star.parent, exp.Func)]
    if stars or any(join.method for join in query.find_all(exp.Join)):
        return None
    return {token.text.lower() for token in sqlglot.tokenize(_written(query), AsWritten)}


def _fence(node: exp.Table, catalog: Catalog, names: set[str] | None, *, is_bare: bool = False) -> None:
    """Replace a table with a subquery of its catalogued columns, so that hidden columns cannot be read."""
    if node.name.lower() == "dual" and not (node.db or node.this.quoted):
        return
    if not isinstance(node.this, exp.Identifier):
        raise UnsafeSql("FROM takes only tables and subqueries.")
    table = catalog.resolve(node.db, node.name)
    alias = node.args.get("alias") or exp.TableAlias(this=node.this)
    schema, name = catalog.place(table)
    wanted = [each for each in catalog.tables[table].columns if names is None or each.lower() in names]
    columns: list[exp.Expr] = [exp.column(column, quoted=True) for column in wanted]
    bare = exp.table_(name, db=schema, quoted=True)
    select = exp.select(*columns or [exp.true()]).from_(bare.copy())
    if rule := catalog.rule_for(table):
        # A LIMIT keeps the query's own conditions outside, where none can fail on a hidden row.
        select = select.from_(bare.as_(RULED_ROW)).where(exp.var(rule)).limit(_ALL_ROWS)
    source = bare if is_bare else select.subquery()
    source.set("alias", alias)
    source.set("joins", node.args.get("joins"))
    node.replace(source)


def _first_select(query: exp.Query) -> exp.Select:
    first = query.unnest()
    while isinstance(first, exp.SetOperation):
        first = first.left.unnest()
    if not isinstance(first, exp.Select):
        raise UnsafeSql("Only SELECT is allowed: the database is read-only.")
    return first


def _name_columns(query: exp.Query) -> None:
    """Rename repeated output columns, since Toolbox keeps only one of two with the same name."""
    first = _first_select(query)
    is_one_tables = len(first.selects) == 1 and isinstance(first.selects[0], exp.Column)
    if first.is_star and first.args.get("joins") and not is_one_tables:
        raise UnsafeSql("With a join, name each column in place of *.")
    names: list[str] = []
    for column in first.selects:
        name = column.output_name or _written(column)
        if repeats := names.count(name.lower()):
            column.replace(exp.alias_(column.unalias().copy(), f"{name} ({repeats + 1})", quoted=True))
        names.append(name.lower())
