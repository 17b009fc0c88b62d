"""Lets one harmless SELECT through to the database, and bounds what comes back.

A read-only role is not enough: a SELECT can change settings, hold locks, signal other sessions and run
SQL from a string. All of that goes through functions, so only those on a list may be called.
"""

import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pglast.parser import ParseError, parse_sql_json, scan

QUERY_SECONDS = 30
MAX_SQL_BYTES = 20_000
MAX_RESULT_BYTES = 2_000_000
_SAMPLE_CHARACTERS = 1000

_Node = dict[str, Any]

_AGGREGATES = """
    any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every
    max min mode percentile_cont percentile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2
    regr_slope regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp
    variance
"""
_WINDOWS = "cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number"
_NUMBERS = """
    abs acos acosd asin asind atan atan2 atan2d atand cbrt ceil ceiling cos cosd cosh cot degrees div erf exp
    floor gcd lcm ln log log10 mod pi pow power radians random round scale sign sin sind sinh sqrt tan tand
    tanh trim_scale trunc width_bucket num_nonnulls num_nulls float4 float8 int2 int4 int8
"""
_TEXT = """
    ascii bit_length btrim casefold char_length character_length chr concat concat_ws format initcap
    is_normalized left length like_escape lower lpad ltrim md5 normalize octet_length overlay position
    quote_ident quote_literal regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace
    regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right rpad rtrim
    similar_to_escape split_part starts_with string_to_array string_to_table strpos substr substring text
    to_char to_hex to_number translate upper similarity strict_word_similarity word_similarity levenshtein
    phraseto_tsquery plainto_tsquery to_tsquery to_tsvector ts_rank websearch_to_tsquery pg_typeof
"""
_DATES = """
    age clock_timestamp date date_add date_bin date_part date_subtract date_trunc extract isfinite
    justify_days justify_hours justify_interval make_date make_interval make_time make_timestamp
    make_timestamptz now overlaps statement_timestamp timezone to_date to_timestamp transaction_timestamp
"""
_COLLECTIONS = """
    array_append array_cat array_length array_lower array_ndims array_position array_positions array_prepend
    array_remove array_replace array_reverse array_sort array_to_string array_upper cardinality trim_array
    generate_series generate_subscripts unnest daterange int4range int8range numrange tsrange tstzrange
    isempty array_to_json row_to_json to_json to_jsonb jsonb_path_exists jsonb_path_query
    jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set
"""
_JSON = """
    agg array_elements array_elements_text array_length build_array build_object each each_text extract_path
    extract_path_text object object_agg object_keys strip_nulls to_record to_recordset typeof
"""
AGGREGATES = frozenset(_AGGREGATES.split())
FUNCTIONS = AGGREGATES.union(" ".join([_WINDOWS, _NUMBERS, _TEXT, _DATES, _COLLECTIONS]).split()) | {
    f"{kind}_{name}" for kind in ("json", "jsonb") for name in _JSON.split()
}

_SCHEMA_VIEWS = {"columns", "key_column_usage", "schemata", "table_constraints", "tables", "views"}
_NAMED_AFTER_ALIAS = {"generate_series", "regexp_split_to_table", "string_to_table", "unnest"}
_BUILT_IN_FIELD = re.compile(r"key|value|ordinality|f\d+")
_CATALOG_TYPE = re.compile(r"reg(class|collation|namespace|oper|operator|proc|procedure|role|type)|xml|pg_.*")

# Every row is counted, but only the first are turned into JSON. A repeated column name becomes
# "name (2)", since a JSON reader would keep only one. OFFSET 0 has each row built just once.
_WRAPPER = """\
SELECT count(*) AS total, min(sample) AS sample,
       '[' || coalesce(string_agg(body, ',' ORDER BY n) FILTER (WHERE bytes < {max_bytes}), '') || ']' AS rows
FROM (
  SELECT n, body, sample, sum(octet_length(body) + 1) OVER (ROWS UNBOUNDED PRECEDING) AS bytes
  FROM (
    SELECT n, CASE WHEN fields IS NOT NULL THEN (
      SELECT '{{' || coalesce(string_agg(to_json(name)::text || ':' || value, ',' ORDER BY place), '') || '}}'
      FROM (
        SELECT key || coalesce(' (' || nullif(rank() OVER same_name, 1) || ')', '') AS name,
               value::text, place
        FROM json_each(fields) WITH ORDINALITY AS field(key, value, place)
        WINDOW same_name AS (PARTITION BY key ORDER BY place)
      ) AS named
    ) END AS body,
    CASE WHEN n = 1 AND octet_length(fields::text) > {max_bytes} / 2 THEN (
      SELECT json_object_agg(
        key, left(value, {sample}) || CASE WHEN length(value) > {sample} THEN '…' ELSE '' END)
      FROM json_each_text(fields)
    )::text END AS sample
    FROM (
      SELECT row_number() OVER () AS n,
             CASE WHEN row_number() OVER () <= {max_rows} THEN row_to_json(answer.*) END AS fields
      FROM (
{query}
      ) AS answer
    ) AS numbered
    OFFSET 0
  ) AS written
) AS measured"""


class UnsafeSql(ValueError):
    """The SQL was not run. The message says what to change."""


def guard(sql: str, *, max_rows: int = 5000) -> str:
    """Check `sql`, and return a statement that yields one row: `total`, and `rows` as JSON text.

    If the first row is huge, `sample` has the start of each of its values.
    """
    check_select(one_select(sql))
    return bounded(sql, max_rows)


def check_select(tree: _Node, functions: Sequence[str] = ()) -> None:
    """Raise UnsafeSql unless the query is harmless. `functions` are patterns for more that it may call."""
    nodes = list(walk(tree))
    for key, node in nodes:
        _check(key, node, functions)
    _check_qualified_columns(nodes)


def bounded(sql: str, max_rows: int) -> str:
    """Wrap an already checked query in a statement that limits its rows and bytes, as `guard` describes."""
    return _WRAPPER.format(
        query=_without_semicolons(sql),
        max_rows=int(max_rows),
        max_bytes=MAX_RESULT_BYTES,
        sample=_SAMPLE_CHARACTERS,
    )


def cannot_write(statement: str) -> bool:
    """Whether a tool's own statement is one SELECT that calls only harmless functions."""
    try:
        for key, node in walk(one_select(re.sub(r"(?<=[\s(,=<>])\?|\{\{.*?\}\}", "x", statement))):
            if key not in ("ParamRef", "RangeVar"):
                _check(key, node)
    except UnsafeSql:
        return False
    return True


def check_text(sql: str) -> None:
    if len(sql) > MAX_SQL_BYTES or len(sql.encode(errors="replace")) > MAX_SQL_BYTES:
        raise UnsafeSql(f"The SQL is longer than {MAX_SQL_BYTES:,} bytes. Write a shorter query.")
    if re.search(r"[\x00\ud800-\udfff]", sql):
        raise UnsafeSql("The SQL holds a NUL or a broken Unicode character. Remove it.")


def one_select(sql: str) -> _Node:
    check_text(sql)
    try:
        statements = json.loads(parse_sql_json(sql)).get("stmts", [])
    except (ParseError, UnicodeDecodeError) as error:
        raise UnsafeSql(f"The SQL is not valid PostgreSQL: {error.args[0]}") from None
    except RecursionError:
        raise UnsafeSql("The SQL is nested too deeply. Write a simpler query.") from None
    if len(statements) != 1:
        raise UnsafeSql(f"Send exactly one SELECT statement; this has {len(statements)}.")
    statement: _Node = statements[0]["stmt"]
    return statement


def walk(tree: _Node) -> Iterator[tuple[str, _Node]]:
    """Every object in the parse tree, with the key that it stands under."""
    pending: list[tuple[str, Any]] = list(tree.items())
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            yield key, value
            pending.extend(value.items())
        elif isinstance(value, list):
            pending.extend((key, item) for item in value)


def _without_semicolons(sql: str) -> str:
    characters = list(sql)
    for token in scan(sql):
        if token.name == "ASCII_59":
            characters[token.start] = " "
    return "".join(characters)


def _names(items: list[_Node]) -> list[str]:
    return [item["String"].get("sval", "") for item in items if "String" in item]


def _check(key: str, node: _Node, functions: Sequence[str] = ()) -> None:
    if key.endswith("Stmt") and key != "SelectStmt":
        raise UnsafeSql("Only SELECT is allowed, also inside WITH: the database is read-only.")
    if key == "intoClause":
        raise UnsafeSql("SELECT INTO makes a table, and the database is read-only. Remove INTO.")
    if key == "lockingClause":
        raise UnsafeSql("Rows cannot be locked. Remove FOR UPDATE or FOR SHARE.")
    if key == "ParamRef":
        raise UnsafeSql("There are no parameters. Write the value in place of $1.")
    if key.startswith("Xml") or key == "RangeTableFunc":
        raise UnsafeSql("XML functions are not allowed. Return plain columns.")
    if key == "RangeTableSample" and _names(node["method"]) not in (["system"], ["bernoulli"]):
        raise UnsafeSql("TABLESAMPLE takes SYSTEM or BERNOULLI.")
    if key == "typeName" and _CATALOG_TYPE.fullmatch(name := _names(node["names"])[-1]):
        raise UnsafeSql(f"The type {name} is not allowed. Cast to a number, text or date type.")
    if "funcname" in node:
        _check_function(_names(node["funcname"]), functions)
    if key == "RangeVar":
        _check_table(node.get("schemaname", ""), node["relname"])
    if key == "A_Indirection":
        for field in _names(node["indirection"]):
            if not _BUILT_IN_FIELD.fullmatch(field):
                raise UnsafeSql(f"(...).{field} could call a function. Write table.column instead.")


def _check_function(path: list[str], further: Sequence[str]) -> None:
    if any(fnmatchcase(".".join(path), each.lower()) for each in further):
        return
    if path[:-1] not in ([], ["pg_catalog"]) or path[-1] not in FUNCTIONS:
        raise UnsafeSql(
            f"The function {'.'.join(path)} is not allowed. Use PostgreSQL's own aggregate, window, maths, "
            "text, date, array and JSON functions (a median is percentile_cont(0.5) WITHIN GROUP)."
        )


def _check_table(schema: str, name: str) -> None:
    hidden_view = schema == "information_schema" and name not in _SCHEMA_VIEWS
    if hidden_view or schema.startswith("pg_") or name.startswith("pg_"):
        raise UnsafeSql(
            f"The system catalog {name} cannot be read. Use information_schema.tables or .columns instead."
        )


def _check_qualified_columns(nodes: list[tuple[str, _Node]]) -> None:
    """Refuse `x.f` on a function in FROM, unless f is its column: Postgres would call `f(x)`."""
    sources = [_function_source(node) for key, node in nodes if key == "RangeFunction"]
    for key, node in nodes:
        if key != "ColumnRef" or "A_Star" in node["fields"][-1] or len(node["fields"]) < 2:
            continue
        *_, table, column = _names(node["fields"])
        if column in FUNCTIONS or _BUILT_IN_FIELD.fullmatch(column):
            continue
        if column.startswith("pg_") or any(name == table and column not in known for name, known in sources):
            raise UnsafeSql(
                f"{table}.{column} could call a function. Give each function in FROM an alias of its own "
                "that names its columns, as in generate_series(1, 3) AS g(n)."
            )


def _function_source(node: _Node) -> tuple[str, set[str]]:
    """The name of a function in FROM, and the columns that it is sure to have."""
    call = node["functions"][0]["List"]["items"][0].get("FuncCall")
    function = _names(call["funcname"])[-1] if call else None
    alias = node.get("alias", {})
    if not (name := alias.get("aliasname", function)):
        raise UnsafeSql("Give the expression in FROM an alias, with AS name(column).")
    columns = set(_names(alias.get("colnames", [])))
    columns |= {column["ColumnDef"]["colname"] for column in node.get("coldeflist", [])}
    return name, columns or ({name} if function in _NAMED_AFTER_ALIAS else set())
