"""What a model is told of a source, and what its queries can reach."""

from datetime import date, timedelta
from urllib.parse import urlsplit

import openpyxl
import psycopg
import pytest

from huddle.sql.catalog import load_catalog
from huddle.sql.schema_prompt import describing_tool, guide_to
from tests.connect import shop
from tests.connect.assistant import assistant, edit, printed_login

# Each is valid on a table, and would not be on a bare subquery.
AS_ON_A_TABLE = [
    "SELECT c.name, count(*) FROM customer c JOIN invoice ON customer_id = c.id GROUP BY c.id ORDER BY 1",
    "SELECT id AS k, upper(name) AS u FROM product GROUP BY 1 HAVING name > 'A' ORDER BY name",
    "SELECT p.*, count(*) FROM product p, line WHERE product_id = p.id GROUP BY DISTINCT (p.id) ORDER BY 1",
    "SELECT public.product.name FROM ONLY public.product ORDER BY 1",
    "SELECT count(*) FROM line l TABLESAMPLE SYSTEM ((SELECT 50 * count(*) FROM product)) REPEATABLE (1)",
    "SELECT count(*) AS n FROM line NATURAL JOIN invoice",
    "SELECT b FROM product AS p (a, b) JOIN (SELECT count(*) FROM line) AS n ON true ORDER BY a",
    "SELECT to_json(j) AS whole FROM (product JOIN line USING (id)) AS j ORDER BY id LIMIT 1",
    "SELECT name ~ '^\\w+$' AS word, 'é\\' AS text FROM product; -- the end",
    "TABLE product",
    "SELECT id, name FROM product GROUP BY id, ROLLUP (name) ORDER BY 1, 2",
]


@pytest.fixture
def database(blank_database):
    with psycopg.connect(blank_database, autocommit=True, row_factory=psycopg.rows.dict_row) as connection:
        connection.execute(shop.SCHEMA)
        yield connection


def told(folder, name, question=""):
    """All that any model gets of a source without a query."""
    catalog = load_catalog(folder, name)
    guides = [guide_to(catalog, question, small=small) for small in (False, True)]
    described = describing_tool(catalog).invoke({"about": ",".join(catalog.tables)})
    return "\n".join([described, *(guide.fixed + guide.for_question for guide in guides)])


def test_a_running_process_reads_only_what_is_catalogued_now(
    tmp_path, connect, hosted, database, blank_database
):
    database.execute("INSERT INTO customer SELECT n, 'Ann', '', 'Peru' FROM generate_series(3, 30) n")
    connect(blank_database, "--name", "shop", "--leave-out", "*.phone")
    examples = "examples: [{question: Where, sql: SELECT country FROM customer}]\n#"
    edit(tmp_path / "specialists" / "shop.md", "# examples:", examples)
    with assistant(tmp_path, hosted) as ask:
        before = ask(*AS_ON_A_TABLE[:5])
        assert "'Peru'" in before.prompt and "SELECT country" in before.prompt
        expected = [database.execute(sql).fetchall() for sql in AS_ON_A_TABLE]
        for sql, rows, right in zip(
            AS_ON_A_TABLE, before.rows + ask(*AS_ON_A_TABLE[5:]).rows, expected, strict=True
        ):
            assert [{name: row[name] for name in right[0]} for row in rows] == right, (sql, rows)

        database.execute(
            "ALTER TABLE product ADD phone text DEFAULT 'secret', ADD later text DEFAULT 'secret'"
        )
        added = ask(
            "SELECT * FROM product",
            "SELECT p::text, to_json(p) FROM product p",
            "SELECT * FROM product TABLESAMPLE SYSTEM (100)",
            "SELECT phone FROM product",
            "SELECT 1 AS later FROM product WHERE later LIKE 's%'",
            "SELECT c FROM product AS p (a, b, c)",
        )
        assert [isinstance(rows, str) for rows in added.rows] == [False] * 3 + [True] * 3
        assert "secret" not in str(added.results)

        connect("--leave-out", "customer.country,invoice.total")
        after = ask("SELECT * FROM customer", "SELECT country FROM customer", "SELECT * FROM yearly")
        assert "Peru" not in after.prompt + str(after.results) and "country" not in after.prompt
        assert "invoice.total" not in after.prompt and all("Error" in each for each in after.results[1:])

        database.execute("ALTER TABLE line RENAME amount TO gross")
        drifted = ask("SELECT count(*) AS n FROM line", "SELECT sum(amount) FROM line")
        assert drifted.rows[0] == [{"n": 5}] and "has changed since it was connected" in drifted.answer

        edit(tmp_path / "sources" / "shop.yaml", "customer.country", "customer.contry")
        broken = ask("SELECT * FROM customer")
        assert "has a mistake" in broken.results[0] and "country" not in broken.prompt + broken.results[0]


def test_the_safer_login_reads_what_is_catalogued_and_is_told_of_row_security(
    tmp_path, connect, hosted, database, blank_database
):
    said = connect(blank_database, "--name", "shop", "--leave-out", "payroll,customer.email")
    parts = urlsplit(blank_database)
    name = f"safer_{parts.path[1:]}"
    for statement in printed_login(said, name):
        database.execute(statement)
    url = parts._replace(netloc=f"{name}:choose-one@{parts.hostname}:{parts.port}").geturl()
    with psycopg.connect(url, autocommit=True) as safer:
        for refused in ("TABLE payroll", "SELECT email FROM customer", "TABLE mailing"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                safer.execute(refused)

    database.execute(
        "ALTER TABLE invoice ENABLE ROW LEVEL SECURITY; ALTER TABLE line ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY everyone ON line USING (true)"
    )
    said = connect(url, "--name", "shop")
    assert "Row-level security lets this login see no row of invoice, so" in said and "can write" not in said
    with assistant(tmp_path, hosted) as ask:
        closed, opened = ask("SELECT count(*) AS n FROM invoice, line"), ask("SELECT count(*) AS n FROM line")
    assert "see no row of invoice, so" in closed.answer and "Row-level" in closed.results[0]
    assert opened.rows == [[{"n": 5}]] and "Row-level" not in opened.answer


def test_only_categories_go_into_a_prompt_unasked(tmp_path, connect, hosted):
    rows = [
        f"Person {chr(65 + n % 26)}{'xyz'[n // 26]},{'Kuru' if n == 7 else ('Flu', 'Gout')[n % 2]},"
        f"{'Regular' if n < 12 else f'Visitor {n}'},a{n % 2}@example.com,"
        f"{date(1950, 3, 4) + timedelta(400 * n)},{date(2025, 1 + n % 2, 1 + n % 28)}"
        for n in range(40)
    ]
    (tmp_path / "shop.csv").write_text("\n".join(["name,diagnosis,brought,contact,born,seen", *rows]))
    connect("shop.csv")
    unasked = told(tmp_path, "shop", "What is the name, diagnosis or contact of a person?")
    assert "['Flu','Gout',…]" in unasked and "[1950 to 1992]" in unasked and "[2025-01 to 2025-02]" in unasked
    assert not any(value in unasked for value in ("Person ", "Kuru", "Regular", "example.com", "1950-03"))
    with assistant(tmp_path, hosted) as ask:
        asked = ask(
            "SELECT count(*) FROM shop WHERE name = 'Persian' OR diagnosis = 'Mumps'",
            question="Has person bx had kuru?",
        )
    assert "'Person Bx'" in asked.prompt and "'Kuru'" in asked.prompt and asked.prompt.count("Person ") == 1
    assert "It has 'Flu', 'Gout', among others" in asked.results[0] and "Person " not in asked.results[0]


def test_the_values_that_an_earlier_version_sampled_wait_for_a_question(tmp_path):
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources" / "staff.yaml").write_text(
        "tables: {staff: {columns: {name: {type: text}, born: {type: date}}}}"
    )
    (tmp_path / "sources" / "staff.values.yaml").write_text(
        "tables: {staff: {name: {values: [Ada Quill, Bo Marsh]}, "
        "born: {first: '1961-02-03', last: '1990-01-01'}}}"
    )
    asked = told(tmp_path, "staff", "When was ada quill born? Give the name.")
    assert "'Ada Quill'" in asked and "Marsh" not in asked and "1961" not in asked


def test_a_workbooks_hidden_columns_are_named_and_left_out(tmp_path, connect):
    book = openpyxl.Workbook()
    for row in [("team", "rating", "bonus", "hours"), *[("North", "Poor", 5, 8)] * 20]:
        book.active.append(row)
    book.active.column_dimensions.group("B", "C", hidden=True)
    book.save(tmp_path / "staff.xlsx")
    said = connect("staff.xlsx")
    assert "the column rating is hidden" in said and "the column bonus is hidden" in said
    assert list(load_catalog(tmp_path, "staff").tables["staff"].columns) == ["team", "hours"]
    assert "'North'" in told(tmp_path, "staff") and "Poor" not in told(tmp_path, "staff", "Who is poor?")
