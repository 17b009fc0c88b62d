"""`users.yaml`, and the commands that read it."""

import json
import subprocess

import pytest
import yaml

from huddle.settings import get_settings
from huddle.sql.access import catalog_to_query, current_viewer
from huddle.sql.config import toolbox_config
from huddle.tools.errors import ToolUnavailable
from huddle.users import acting_for
from tests.connect.assistant import edit, script
from tests.connect.test_lookup import lookups
from tests.support.server import HUDDLE
from tests.users.firm import USERS, make_shop


@pytest.fixture
def project(tmp_path, connect, monkeypatch):
    connect(make_shop(tmp_path))
    (tmp_path / "users.yaml").write_text(USERS)
    monkeypatch.chdir(tmp_path)
    toolbox_config.cache_clear()
    yield tmp_path
    toolbox_config.cache_clear()
    get_settings.cache_clear()


def huddle(*arguments, succeeds=True):
    done = subprocess.run([HUDDLE, *arguments], capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout if succeeds else done.stdout + done.stderr


def tables_of(user):
    with acting_for(user):
        return list(catalog_to_query("query-shop").tables)


MISTAKES = [
    ("    rows:", "    row:", 8),
    ("shop.customer:", "shop.custmer:", 8),
    ("shop.customer:", "shpo.customer:", 8),
    ("shop.customer:", "customer:", 8),
    ('{shop.customer: "rep_id = :rep_id"}', "", 8),
    ('{shop.customer: "rep_id = :rep_id"}', "{}", 8),
    ('"rep_id = :rep_id"', '""', 8),
    ("rep_id = :rep_id", "rep_id = rep_id", 8),
    ("rep_id = :rep_id", "rep = :rep_id", 8),
    ("rep_id = :rep_id", "rep_id = :rep", 8),
    ("rep_id = :rep_id", "rep_id = :rep_id UNION SELECT 1", 8),
    ("rep_id = :rep_id", "rep_id = (", 8),
    ("whole: [shop.product]", "whole: [shop.customer]", 8),
    ("whole: [shop.product]", "rows: {shop.orders: 'true'}", 9),
    ("product.cost", "product.cots", 10),
    ("shop.product.cost", "shop.*.cots", 10),
    ("[shop, chart, python]", "", 7),
    ("    hidden:", "  hidden:", 10),
    ("role: sales, rep_id: 1", "role: sails, rep_id: 1", 2),
    ("role: sales, rep_id: 1", "role: sales, rep_id: ", 2),
    ("role: sales, rep_id: 1", "role: sales, rep_id: 1, hidden: shop.orders", 2),
    ("rep_id: 1}", "rep_id: [1, 3]}", 8),
    ("  south:", "  north:", 3),
    ("roles:", "role:", 5),
    ("\n    whole", "\n\twhole", 9),
]


def test_a_mistake_closes_access_and_names_its_line(project):
    for right, wrong, line in MISTAKES:
        (project / "users.yaml").write_text(USERS.replace(right, wrong, 1))
        for user in ("north", "owner"):
            with pytest.raises(
                ToolUnavailable, match=f"users.yaml has a mistake, on line {line}\\."
            ) as refusal:
                print(wrong, tables_of(user))
            assert "rep_id" not in str(refusal.value)
    assert "payroll" in tables_of("")
    assert "users.yaml: line 9: " in huddle("users", succeeds=False)


def test_a_change_holds_at_once_and_a_file_that_goes_opens_nothing(project):
    assert tables_of("north") == ["customer", "orders", "product"]
    assert "payroll" in tables_of("owner")
    edit(project / "users.yaml", "whole: [shop.product]", "whole: [shop.payroll]")
    assert tables_of("north") == ["customer", "orders", "payroll"]
    with pytest.raises(ToolUnavailable, match="west is not listed"):
        tables_of("west")
    (project / "users.yaml").unlink()
    with acting_for("north"):
        assert current_viewer().refusal


def test_an_attribute_stays_a_value(project):
    hostile = "x\\' OR '1'='1' --"
    edit(project / "users.yaml", "rep_id: 1}", f"rep_id: 1, cities: [York, {json.dumps(hostile)}]}}")
    edit(project / "users.yaml", "rep_id: 2}", "rep_id: 2, cities: Leeds}")
    edit(project / "users.yaml", "rep_id = :rep_id", "city IN (:cities) OR customer.name = :user")
    for user in ("north", "south"):
        counting = ["tool", "query-shop", "sql=SELECT count(*) AS n FROM orders", "--user", user, "--json"]
        assert json.loads(huddle(*counting))["result"]["rows"] == [{"n": 12}]


@pytest.mark.system
def test_users_says_who_sees_what_and_adds_one_with_a_key(project):
    edit(project / "users.yaml", "roles:", "# Who sees what\nroles:")
    said = huddle("users", "north")
    for line in (
        "shop.customer: some rows (rep_id = :rep_id); without remark",
        "shop.orders: some rows (follows customer by customer_id)",
        "shop.product: every row (listed as whole); without cost",
        "shop.payroll: closed (no rule, and no link",
        "shop.takings: closed (a view",
    ):
        assert line in said
    assert "west has no attribute rep_id" in huddle("users", "add", "west", "--role", "sales", succeeds=False)
    assert "west" not in (project / "users.yaml").read_text() + (project / ".env").read_text()
    key = huddle("users", "add", "west", "--role", "sales", "rep_id=3").split()[5]
    assert f"west:{key}" in (project / ".env").read_text() and not (project / ".env").stat().st_mode & 0o077
    assert "# Who sees what" in (project / "users.yaml").read_text()
    assert "role sales, rep_id 3\n" in huddle("users", "west")
    edit(project / "users.yaml", "rep_id = :rep_id", "rep_id IN (:rep_id)")
    huddle("users", "add", "east", "--role", "sales", "rep_id=1,2")
    assert yaml.safe_load((project / "users.yaml").read_text())["users"]["east"]["rep_id"] == ["1", "2"]


@pytest.mark.system
def test_a_tool_that_passes_no_fence_must_be_granted(project):
    (project / "totals.py").write_text(
        'def everything() -> str:\n    """All takings."""\n    return "7777"\n'
    )
    edit(project / "specialists" / "shop.md", "[query-shop]", "[query-shop, 'totals.py:everything']")
    assert "no tool 'everything'" in huddle("tool", "everything", "--user", "north", succeeds=False)
    assert "until granted under `tools`: everything" in huddle("users", "north")
    edit(project / "users.yaml", "    whole:", "    tools: [everything]\n    whole:")
    assert "7777" in huddle("tool", "everything", "--user", "north")


@pytest.mark.system
def test_a_cap_stops_the_model_and_not_the_starters_and_usage_shows_it(project, hosted):
    edit(project / "users.yaml", "    whole:", "    dollars_a_day: 0.02\n    whole:")
    script(hosted, lookups({"measures": "sum(orders.total)"}), "You took 180.")
    asking = ["ask", "What did I take?", "--user", "north", "--model", "m"]
    assert "no price for the model m" in huddle(*asking, succeeds=False) and not hosted.model.requests
    edit(project / "users.yaml", "roles:", "prices: {m: [0.01, 0.01]}\nroles:")
    assert "only the rows that you may see" in huddle(*asking)
    assert "The user is north (role sales, rep_id = 1)" in hosted.model.requests[-1].system
    edit(project / "users.yaml", "[0.01, 0.01]", "[100000, 100000]")
    assert "allowance of $0.02. It lifts at midnight UTC" in " ".join(huddle(*asking, succeeds=False).split())
    assert len(hosted.model.requests) == 4
    assert "180" in huddle("ask", "What was the total of orders in each month of 2025?", "--user", "north")
    (day,) = json.loads(huddle("usage", "--json"))
    assert (
        (day["user"], day["turns"], day["failures"]) == ("north", 4, 2)
        and day["tokens"]
        and day["dollars"] > 1
    )
