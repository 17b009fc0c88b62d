"""On real MySQL and MariaDB."""

import re
from pathlib import Path

import pymysql
import pytest

from huddle.sql.catalog import load_catalog
from huddle.sql.fence import guarded_for
from tests.connect import shop
from tests.connect.assistant import MYSQLS, printed_login

pytestmark = pytest.mark.parametrize("kind", MYSQLS)


@pytest.fixture
def server(kind, request):
    """A shop of the test's own: its administrator's URL, and what runs SQL there."""
    port, _ = request.getfixturevalue(kind)
    with pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True) as connection:

        def run(sql):
            with connection.cursor() as cursor:
                cursor.execute(sql)
                return list(cursor)

        for statement in ["CREATE DATABASE store", "USE store", *shop.SCHEMA.split(";")]:
            run(statement)
        yield f"mysql://root@127.0.0.1:{port}/store", run
        run("DROP DATABASE store")


def corpus():
    for line in Path(__file__).with_name("mysql_queries.sql").read_text(encoding="utf-8").splitlines():
        if re.match(r"SELECT|WITH|\(", line):
            yield line
        elif not line.startswith("--"):
            rows = "invoice i JOIN customer c ON c.id = customer_id"
            yield from (f"SELECT {each} AS v FROM {rows} ORDER BY v" for each in line.split(" ; "))


def test_what_the_server_can_run_gives_the_same_through_the_guard(server, tmp_path, connect):
    url, run = server
    run("CREATE TABLE memo (id int PRIMARY KEY, body json, words text, FULLTEXT (words))")
    run("""INSERT INTO memo VALUES (1, '{"a": "x", "b c": [1]}', 'a kettle'), (2, '{}', 'kettle toaster')""")
    connect(url)
    catalog, compared, wrong = load_catalog(tmp_path, "store"), 0, []
    for sql in corpus():
        try:
            right = run(sql)
        except pymysql.Error:  # it is the other engine's
            continue
        try:
            found = run(guarded_for(catalog, sql, 100)[0])
        except (ValueError, pymysql.Error) as error:
            found = error
        compared += 1
        if repr(found) != repr(right):
            wrong.append((sql, right, found))
    assert not wrong and compared > 280


def test_a_query_and_the_safer_login_reach_only_what_is_catalogued(server, tmp_path, connect):
    url, run = server
    said = connect(url, "--leave-out", "payroll,customer.email")
    run("ALTER TABLE product ADD phone varchar(9) DEFAULT 'secret'")
    catalog = load_catalog(tmp_path, "store")
    assert run(guarded_for(catalog, "SELECT * FROM product", 9)[0]) == [(1, "Kettle"), (2, "Toaster")]
    for sql in ("SELECT phone FROM product", "SELECT 1 AS phone FROM product WHERE phone LIKE 's%'"):
        with pytest.raises(pymysql.Error, match="Unknown column"):
            run(guarded_for(catalog, sql, 9)[0])

    for statement in printed_login(said, "safer"):
        run(statement)
    port = int(re.search(r":(\d+)/", url)[1])
    with pymysql.connect(
        host="127.0.0.1", port=port, user="safer", password="choose-one", database="store"
    ) as safer:
        for refused in ("* FROM payroll", "email FROM customer", "* FROM mailing", "phone FROM product"):
            with pytest.raises(pymysql.Error, match="denied"):
                safer.cursor().execute(f"SELECT {refused}")
    options = "?charset=utf8mb4&connect_timeout=5&ssl-mode=PREFERRED"
    assert "can write" not in connect(url.replace("root", "safer:choose-one") + options, "--name", "store")
    assert load_catalog(tmp_path, "store").tables == catalog.tables
