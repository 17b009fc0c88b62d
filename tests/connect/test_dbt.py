"""`huddle connect --dbt`: what it takes from a dbt project, and what it names instead."""

import shlex
from collections import Counter

import psycopg
import pytest

from huddle.sql.catalog import load_catalog
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.definitions import mistakes_in
from huddle.sql.lookup.request import Lookup
from tests.connect import metricflow
from tests.connect.assistant import edit
from tests.connect.test_project import copy_url, texts
from tests.support.offline import REPOSITORY

OUTSIDE = REPOSITORY.parent / "shared" / "cases" / "metrics"
needs_outside = pytest.mark.skipif(not OUTSIDE.is_dir(), reason="the outside projects are not here")

TABLES = """
CREATE TABLE readers (ref int, town text, card_pin text);
CREATE TABLE loans (id int PRIMARY KEY, who int, lent date, returned date, fine numeric, pages int);
CREATE TABLE visits (ticket int, who int);
INSERT INTO readers VALUES (1, 'Leeds', '1111'), (2, 'York', '2222'), (3, NULL, '3333');
INSERT INTO loans VALUES (1, 1, '2025-03-01', '2025-03-05', 2, 100),
  (2, 1, '2025-03-08', '2025-03-10', 3, 250),
  (3, 2, '2025-03-08', NULL, NULL, 90), (4, 9, '2025-03-09', NULL, 10, 10);
INSERT INTO visits VALUES (1, 1), (1, 2)
"""
MODELS = """
version: 2
models:
  - name: stg_readers
    description: "{{ doc('reader') }}"
    columns:
      - {name: REF, data_tests: [unique, not_null]}
      - {name: town, description: Where they live}
      - {name: card_pin, description: Opens the door}
  - name: loans
    description: Checked against the card_pin
    columns:
      - {name: fine, description: In pounds}
      - {name: pages, description: "{{ doc('gone') }}", tests: [{unique: {config: {where: pages > 0}}}]}
  - name: stg_branches
sources:
  - name: door
    schema: public
    tables:
      - name: entries
        identifier: visits
        description: One for each entry
        columns:
          - {name: ticket, tests: [unique]}
          - name: who
            tests:
              - relationships: {arguments: {to: "ref('stg_readers')", field: ref}}
"""
SEMANTICS = """
semantic_models:
  - name: readers
    model: ref('stg_readers')
    entities: [{name: reader, type: primary, expr: ref}]
    dimensions:
      - {name: region, type: categorical, expr: "coalesce(town, 'Unknown')"}
      - {name: pin, type: categorical, expr: card_pin}
  - name: loans
    model: ref('loans')
    defaults: {agg_time_dimension: lent}
    entities: [{name: loan, type: primary, expr: id}, {name: reader, type: foreign, expr: who}]
    dimensions:
      - {name: lent, type: time, type_params: {time_granularity: day}}
      - {name: hundreds, type: categorical, expr: pages / 100}
      - {name: pages, type: categorical, expr: pages + 1}
    measures:
      - {name: lendings, agg: sum, expr: 1, create_metric: true}
      - {name: fines, agg: sum, expr: fine, create_metric: true, description: Charged when late}
      - {name: days_out, agg: average, expr: "DATEDIFF('day', lent, returned)", create_metric: true}
      - {name: snowy, agg: sum, expr: "iff(fine > 0, 1, 0)", create_metric: true}
      - {name: mistyped, agg: sum, expr: lent, create_metric: true}
metrics:
  - name: unplaced_fines
    type: simple
    type_params: {measure: {name: fines, fill_nulls_with: 0}}
    filter: "{{ Dimension('reader__region') }} = 'Unknown'"
  - name: regulars_fines
    type: simple
    type_params: {measure: fines}
    filter: "{{ Metric('lendings', group_by=['reader']) }} > 1"
  - name: leeds_share
    type: ratio
    type_params:
      numerator: {name: lendings, filter: "{{ Dimension('reader__region') }} = 'Leeds'"}
      denominator: lendings
  - name: weekly_rise
    type: derived
    type_params:
      expr: lendings - earlier
      metrics: [lendings, {name: lendings, alias: earlier, offset_window: 1 week}]
  - name: pinned
    type: simple
    type_params: {measure: fines}
    filter: "{{ Dimension('reader__pin') }} = '1'"
  - {name: fines_so_far, type: cumulative, type_params: {measure: fines}}
  - {name: twice_snowy, type: derived, type_params: {expr: snowy * 2, metrics: [snowy]}}
  - {name: circle, type: derived, type_params: {expr: circle, metrics: [circle]}}
  - {name: misspelt, type: simple, type_params: {measure: fines}, filters: "1 = 0"}
"""
INLINE = """
models:
  - name: readers
    semantic_model: true
    columns:
      - {name: ref, entity: {type: primary, name: reader}}
      - {name: town, dimension: categorical}
  - name: loans
    semantic_model: {enabled: true}
    agg_time_dimension: day_lent
    columns:
      - {name: id, entity: primary}
      - {name: who, entity: {type: foreign, name: reader}}
      - {name: lent, granularity: day, dimension: {type: time, name: day_lent}}
    derived_semantics:
      dimensions: [{name: is_long, type: categorical, expr: pages > 95}]
    metrics:
      - {name: fines, type: simple, agg: sum, expr: fine}
      - {name: in_york, type: simple, agg: count, expr: 1, filter: "{{ Dimension('reader__town') }} = 'York'"}
      - {name: middle, type: simple, agg: percentile, expr: pages, percentile: 0.5, percentile_type: discrete}
      - {name: each_day, type: simple, agg: sum, expr: fine, join_to_timespine: true}
metrics:
  - {name: fines_for_york, type: ratio, numerator: fines, denominator: in_york}
  - name: long_fines
    type: derived
    expr: 2 * f
    input_metrics: [{name: fines, alias: f, filter: "{{ Dimension('id__is_long') }}"}]
"""


@pytest.fixture
def dbt(tmp_path):
    files = {
        "dbt_project.yml": "name: library\nmodel-paths: [marts]\n",
        "marts/models.yml": MODELS,
        "marts/semantics.yml": SEMANTICS,
        "marts/stg_readers.sql": "{{ config(materialized='table', alias='readers') }} select 1",
        "marts/notes.md": "{% docs reader %}\nSomeone with\na card.\n{% enddocs %}",
        "target/broken.yml": "[",
    }
    for name, text in files.items():
        (tmp_path / "dbt" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "dbt" / name).write_text(text)
    return tmp_path / "dbt" / "marts"


@pytest.fixture
def database(blank_database):
    with psycopg.connect(blank_database, autocommit=True) as connection:
        yield connection


@pytest.fixture
def library(connect, database, blank_database, dbt):
    database.execute(TABLES)
    return lambda *more, **how: connect(blank_database, "--name", "library", "--dbt", "dbt", *more, **how)


def rows(database, catalog, **lookup):
    return database.execute(compile_lookup(Lookup(**lookup), catalog).sql()).fetchall()


def test_notes_keys_and_metrics_are_taken_and_the_rest_is_named(tmp_path, library, database):
    said, catalog = library(), load_catalog(tmp_path, "library")
    readers, loans, visits = (catalog.tables[each] for each in ("readers", "loans", "visits"))
    assert [readers.note, visits.note] == ["Someone with a card.", "One for each entry"]
    assert loans.columns["fine"].note == "In pounds" and catalog.metrics["fines"].note == "Charged when late"
    assert [(key.columns, key.inferred) for each in (readers, loans, visits) for key in each.keys] == [
        (["ref"], True),
        (["id"], False),
    ]
    assert [(link.columns, link.to) for link in (*loans.links, *visits.links)] == [(["who"], "readers")] * 2
    measures = "lendings, fines, days_out, unplaced_fines, regulars_fines, leeds_share"
    assert rows(database, catalog, measures=measures) == [(4, 15, 3, 0, 5, 0.5)]
    assert (None, 10) in rows(database, catalog, measures="fines", by="loans.readers.region")
    rises = rows(database, catalog, measures="weekly_rise", by="day", period="2025-03-08 to 2025-03-09")
    assert [rise for _, rise in rises] == [1, None]
    refused = {"snowy", "twice_snowy", "mistyped", "fines_so_far", "circle", "misspelt"}
    assert set(catalog.file.not_imported) == refused and not refused & set(catalog.metrics)
    for named in (
        "model stg_branches: the source has no such table",
        "key visits.ticket: several rows of visits have the same ticket",
        "key loans.pages: its test is turned off",
        "description of loans.pages: there is no docs block named gone",
        "dimension loans.hundreds: it divides whole numbers",
        "dimension loans.pages: it would hide the column",
        "metric fines_so_far: a lookup has no cumulative metrics",
        "metric mistyped: this database would not run it: function sum(date) does not exist",
    ):
        assert named in said
    assert "lendings" in shlex.split(said.splitlines()[-1].removeprefix("Now ask: huddle ask"))[0]


def test_semantics_inside_models(tmp_path, library, database, dbt):
    (dbt / "semantics.yml").unlink()
    (dbt / "models.yml").write_text(INLINE)
    library()
    catalog = load_catalog(tmp_path, "library")
    measures = "fines, in_york, middle, fines_for_york, long_fines"
    assert rows(database, catalog, measures=measures, period="2025") == [(15, 1, 90, 15, 10)]
    assert list(catalog.file.not_imported) == ["each_day"]


def test_nothing_imported_mentions_what_is_left_out(tmp_path, library, connect):
    library()
    connect("--leave-out", "readers.card_pin")
    catalog = load_catalog(tmp_path, "library")
    assert catalog.file.not_imported["pinned"] == "it mentions something that is left out"
    shown = f"{catalog.tables} {catalog.definitions} {catalog.file.not_imported}"
    assert "card_pin" not in shown and not mistakes_in(catalog)


def test_a_refresh_imports_again_and_keeps_the_users_changes(tmp_path, library, connect, dbt):
    library()
    file, before = tmp_path / "sources" / "library.yaml", texts(tmp_path)
    connect()
    assert texts(tmp_path) == before
    edit(file, "sql: sum(loans.fine)\n", "sql: sum(loans.fine) + 1  # agreed\n")
    edit(file, "In pounds", "In pence")
    edit(file, "metrics:\n", "metrics:\n  fines_so_far: max(loans.fine)\n")
    edit(file, "  readers.pin:\n    sql: readers.card_pin\n", "")
    edit(dbt / "models.yml", "In pounds", "In euros")
    edit(dbt / "models.yml", "Where they live", "Their town")
    edit(dbt / "semantics.yml", "expr: fine,", "expr: fine * 2,")
    edit(dbt / "semantics.yml", "name: leeds_share", "name: share_of_leeds")
    for _ in range(2):
        assert "these differ from dbt's: fines, readers.pin." in connect()
        catalog = load_catalog(tmp_path, "library")
        assert "+ 1  # agreed" in file.read_text() and "fine * 2" in catalog.metrics["regulars_fines"].sql
        assert "share_of_leeds" in catalog.metrics and "leeds_share" not in catalog.metrics
        assert (
            "fines_so_far" not in catalog.file.not_imported and "readers.pin" not in catalog.file.dimensions
        )
        assert catalog.tables["loans"].columns["fine"].note == "In pence"
        assert catalog.tables["readers"].columns["town"].note == "Their town"
    edit(file, "dbt: dbt\n", "")
    connect()
    assert set(load_catalog(tmp_path, "library").metrics) == {"fines", "fines_so_far"}


def test_a_definition_that_no_longer_compiles_is_named_with_its_line(tmp_path, library, connect, database):
    library()
    file = tmp_path / "sources" / "library.yaml"
    edit(file, "metrics:\n", "metrics:\n  last_back: max(loans.returned)\n")
    database.execute("ALTER TABLE loans DROP returned")
    said = connect()
    line = file.read_text().splitlines().index("  last_back: max(loans.returned)") + 1
    assert f"library.yaml: line {line}: metrics: last_back: loans has no column returned" in said
    assert "metric days_out: returned is not a column of loans" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("models:\n  - name: a\n   b: [", "models.yml: line 3"),
        ("models: {name: a}", "models.yml: models: Input should be a valid list"),
        ("- a", "it should hold settings"),
        ("", "describes a model, a source or a metric"),
    ],
)
def test_a_project_that_cannot_be_read_changes_nothing(tmp_path, connect, dbt, text, cause):
    (tmp_path / "loans.csv").write_text("id,fine\n1,2\n")
    (dbt / "semantics.yml").unlink()
    (dbt / "models.yml").write_text(text)
    before = texts(tmp_path)
    assert cause in connect("loans.csv", "--dbt", "dbt", succeeds=False)
    assert "is not a folder" in connect("loans.csv", "--dbt", "nowhere", succeeds=False)
    assert "Did you mean" in connect("loans.csv", "--dbt", ".", succeeds=False)
    assert texts(tmp_path) == before


@needs_outside
@pytest.mark.system
def test_metricflows_cases_are_matched_or_refused(tmp_path, connect, database, blank_database):
    folder = OUTSIDE / "metricflow"
    metricflow.load_tables(folder, database)
    connect(blank_database, "--name", "stays", "--dbt", folder / "model")
    catalog = load_catalog(tmp_path, "stays")
    cases = [
        e for e in metricflow.documents(folder / "cases", "integration_test") if e["model"] == "SIMPLE_MODEL"
    ]
    outcomes = [metricflow.outcome(case, catalog, database) for case in cases]
    counts = Counter(kind for kind, _ in outcomes)
    print(counts, *(f"{times} {each}" for each, times in sorted(Counter(outcomes).items())), sep="\n")
    assert not [why for kind, why in outcomes if kind == "wrong"]
    assert counts["matched"] >= 124


@needs_outside
@pytest.mark.system
def test_acme_imports_over_its_files(tmp_path, connect, cluster_url):
    files = sorted((OUTSIDE / "acme").rglob("*.csv"))
    said = connect(*files, "--name", "acme", "--dbt", OUTSIDE / "acme")
    catalog = load_catalog(tmp_path, "acme")
    assert "key agreement_party_role.agreement_identifier: several rows" in said and not mistakes_in(catalog)
    with psycopg.connect(copy_url(tmp_path, cluster_url)) as database:
        losses = database.execute(
            "SELECT sum(claim_amount) FROM claim_amount JOIN (TABLE loss_payment UNION TABLE loss_reserve) "
            "AS losses USING (claim_amount_identifier)"
        ).fetchone()[0]
        measures = "claims, avg_time_to_settle_claim, total_loss_amount"
        assert rows(database, catalog, measures=measures) == [(2, 20.5, losses)]
