"""The guards and the warning about joins, on a catalog alone."""

import pytest

from huddle.sql.catalog import Catalog
from huddle.sql.fence import guarded_for
from huddle.sql.guard import UnsafeSql
from huddle.sql.joins import repeats
from huddle.sql.mistakes import unknown_columns
from huddle.sql.source_files import SourceFile, ValuesFile
from huddle.sql.syntax_tree import Query
from huddle.typed_yaml import read_file

COLUMNS = {
    "customer": "id name email country",
    "invoice": "id customer_id total issued",
    "line": "id invoice_id product_id quantity",
    "payment": "id invoice_id paid",
    "product": "id name price category",
    "payroll": "id pay",
}
both = pytest.mark.parametrize("dialect", ["postgres", "mysql"])


def catalog(dialect, **settings):
    tables = {
        table: {
            "columns": {name: {"type": "int"} for name in names.split()},
            "keys": [{"columns": "id"}],
            "links": [
                {"columns": name, "to": name[:-3], "key": "id"} for name in names.split() if "_" in name
            ],
        }
        for table, names in COLUMNS.items()
    }
    file = SourceFile(dialect=dialect, tables=tables, leave_out=["payroll", "*.email"], **settings)
    return Catalog("shop", file, ValuesFile())


def sent(sql, dialect, **settings):
    return guarded_for(catalog(dialect, **settings), sql, 10)[0]


@both
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM PAYROLL",
        "SELECT (SELECT max(pay) FROM public.payroll)",
        "SELECT 1 FROM line UNION SELECT pay FROM payroll",
        "SELECT * FROM payroll WHERE EXISTS (WITH payroll AS (SELECT 1) SELECT 1)",
        "WITH a AS (SELECT * FROM payroll), payroll AS (SELECT 1) SELECT * FROM a",
        "(WITH payroll AS (SELECT 1) SELECT 1) UNION SELECT pay FROM payroll",
        "SELECT 1 FROM (line JOIN payroll ON true)",
        "SELECT 1 FROM mysql.user",
        "SELECT sleep(100)",
        "SELECT other.sum(id) FROM line",
        "UPDATE line SET quantity = 0",
        "SET default_transaction_read_only = off",
        "CALL wipe()",
        "SELECT '" + "x" * 20_000 + "'",
        "SELECT " + "(" * 3000 + "1" + ")" * 2999,
        "",
    ],
    ids=lambda sql: sql[:60],
)
def test_refused_by_both_guards(sql, dialect):
    with pytest.raises(UnsafeSql):
        sent(sql, dialect)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM line INTO OUTFILE 'rows.txt'",
        "SELECT id INTO @kept FROM line",
        "SELECT @kept := 1",
        "SELECT @@datadir",
        "SELECT load_file('notes.txt')",
        "SELECT get_lock('a', 1)",
        "SELECT `wipe`(id) FROM line",
        "SELECT wipe ()",
        "SELECT NEXT VALUE FOR numbers",
        "SELECT * FROM line LOCK IN SHARE MODE",
        "SELECT /*+ SET_VAR(max_execution_time=0) */ 1",
        "SELECT name || country FROM customer",
        "SELECT * FROM line JOIN invoice",
        "SET STATEMENT tx_read_only=0 FOR DELETE FROM line",
    ],
)
def test_refused_on_mysql(sql):
    with pytest.raises(UnsafeSql):
        sent(sql, "mysql")


def test_sql_in_a_comment_is_never_sent_to_mysql():
    assert sent("SELECT 1 /*! , wipe() */ /*M! , wipe() */ # wipe()", "mysql") == "SELECT 1 LIMIT 11"


@both
def test_a_table_with_a_column_left_out_is_read_through_the_rest(dialect):
    statement = sent("SELECT 'é', c.* FROM /* é */ public . customer c", dialect).replace("`", "")
    assert "(SELECT id, name, country FROM public.customer)" in statement


@both
def test_a_project_can_allow_further_functions(dialect):
    sql = "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n FROM t) SELECT ST_Area(n) FROM t"
    assert "st_area" in sent(sql, dialect, functions=["ST_*"]).lower()
    with pytest.raises(UnsafeSql, match="st_area is not allowed"):
        sent(sql, dialect)


def test_a_function_cannot_pass_for_a_column():
    with pytest.raises(UnsafeSql, match="does not exist"):
        sent("SELECT l.wipe FROM line l", "postgres")


LINES = "invoice i JOIN line l ON l.invoice_id = i.id"


@both
@pytest.mark.parametrize(
    ("sql", "by"),
    [
        (f"SELECT sum(total) FROM {LINES}", "line"),
        (f"SELECT i.id, sum(total) FROM {LINES} GROUP BY 1", "line"),
        (
            f"SELECT category, avg(total) FROM {LINES} JOIN product p ON p.id = product_id GROUP BY category",
            "line",
        ),
        (f"SELECT name, sum(total) FROM {LINES} JOIN product p ON p.id = product_id GROUP BY name", "line"),
        (f"SELECT l.id, sum(total) FROM {LINES} GROUP BY l.id", "line"),
        ("SELECT count(i.id) FROM invoice i, line l WHERE invoice_id = i.id", "line"),
        (f"SELECT sum(quantity) FROM {LINES} JOIN payment p ON p.invoice_id = i.id", "payment"),
        (f"SELECT i.id, count(*) FROM {LINES} JOIN payment p USING (invoice_id) GROUP BY i.id", "payment"),
        (f"WITH j AS (SELECT total FROM {LINES}) SELECT sum(total) FROM j", "line"),
        ("SELECT sum(total) FROM invoice CROSS JOIN product", "product"),
        (
            "SELECT sum(total) FROM invoice i JOIN (SELECT invoice_id, product_id FROM line GROUP BY 1, 2) g "
            "ON invoice_id = i.id",
            "g",
        ),
        (f"SELECT sum(quantity * price) FROM {LINES} JOIN product p ON p.id = product_id", ""),
        (f"SELECT count(*), count(DISTINCT i.id), max(total) FROM {LINES}", ""),
        (f"SELECT i.id, count(i.id), avg(total) FROM {LINES} GROUP BY i.id", ""),
        (f"SELECT sum(CASE WHEN total > 5 THEN quantity ELSE 0 END) FROM {LINES}", ""),
        ("SELECT country, sum(total) FROM customer c JOIN invoice ON customer_id = c.id GROUP BY 1", ""),
        ("SELECT sum(total) FROM invoice i LEFT JOIN line l ON invoice_id = i.id WHERE l.id IS NULL", ""),
        (
            "SELECT sum(total) FROM invoice i JOIN (SELECT invoice_id, count(*) n FROM line GROUP BY 1) g "
            "ON invoice_id = i.id",
            "",
        ),
        ("SELECT sum(total) / max(n) FROM invoice, (SELECT count(*) n FROM line) g", ""),
        ("SELECT sum(total) FROM invoice i WHERE EXISTS (SELECT 1 FROM line WHERE invoice_id = i.id)", ""),
    ],
)
def test_a_join_that_repeats_rows_is_found_and_a_sound_one_is_not(sql, by, dialect):
    query = Query.read(sql, catalog(dialect))
    assert [repeat.by for repeat in repeats(query)] == [by] * bool(by) and not unknown_columns(query)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("leave_out: [a]\nleave_out: []", "line 2: leave_out is given twice"),
        ("leaveout: [a]", "leaveout: Extra inputs"),
        ("leave_out: [*_id]", "put quotes around text that starts with"),
        ("notes: " + "[" * 100_000, "line 1: .*nest"),
    ],
    ids=range(4),
)
def test_a_mistake_in_a_sources_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "shop.yaml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_file(SourceFile, path)
