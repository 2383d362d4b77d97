"""Real operators and hooks on real PostgreSQL and MariaDB servers."""

import pytest

from scans import on_both_majors, scan_of, short_of_the_run

SCENARIOS = ["hooks", "mysql", "postgres", "secrets", "transfer"]

SHOP = """
CREATE SCHEMA raw; CREATE SCHEMA mart; CREATE SCHEMA archive;
CREATE TABLE raw.orders (id int, region text, amount int);
CREATE TABLE public.orders (id int, "Zone" text, total int);
CREATE TABLE archive.orders (id int);
CREATE TABLE raw.shifting (a int, b int);
CREATE TABLE archive.totals (a int, b int);
CREATE TABLE raw.rates (region text, rate int);
CREATE TABLE mart.totals (region text, gone int, amount int);
ALTER TABLE mart.totals DROP COLUMN gone;
INSERT INTO raw.orders VALUES (1, 'north', 5);
INSERT INTO raw.rates VALUES ('north', 2);
CREATE MATERIALIZED VIEW raw.big_orders AS SELECT id, amount FROM raw.orders;
ALTER DATABASE shop SET search_path = mart, public;
"""
STOCK = """
CREATE DATABASE shop; CREATE DATABASE geo;
CREATE TABLE shop.stock (city text, units int);
CREATE TABLE shop.Totals (hidden int INVISIBLE, place text, quantity int);
CREATE TABLE shop.swapped (a int, b int);
CREATE TABLE geo.cities (name text);
"""
SECRETS = [
    "str0ng-Passw0rd",
    "variable-key-8830",
    "clause-password-9",
    "bound-parameter-4412",
    "cursor-parameter-5521",
    "url-password-77",
    "url-signature-3",
    # Long enough not to turn up by chance in a time or an id.
    "2031749586",
]


@pytest.fixture(scope="module")
def sandbox(sandbox_with, postgres, mariadb):
    postgres.create("shop", SHOP)
    postgres.run("CREATE TABLE postgres (id int)")
    mariadb.run(STOCK)
    sandbox = sandbox_with("databases")
    for name in ("postgres", "explicit", "bare_names", "stars", "hooks"):
        sandbox.connect(name, **postgres.connection("shop", extra={"application_name": name}))
    options = {"options": "-c search_path=archive", "application_name": "archive"}
    sandbox.connect("archive", **postgres.connection("shop", extra=options))
    sandbox.connect("weak", **postgres.connection("postgres", password="postgres"))
    sandbox.connect("mysql", **mariadb.connection("shop"))
    sandbox.environment.update(
        # One connection as a URI, the others as JSON: the names must not differ.
        AIRFLOW_CONN_STRONG=f"postgresql://postgres:{SECRETS[0]}@127.0.0.1:{postgres.port}/shop",
        AIRFLOW_VAR_API_KEY=SECRETS[1],
        AIRFLOW__LINEAGE_COMPAT__NAMESPACES=(
            f"127.0.0.1:{postgres.port}=warehouse:5432, mysql://127.0.0.1:{mariadb.port}=mysql://store"
        ),
    )
    return sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    # In this order, as Airflow's masker keeps a secret for as long as its process lives.
    return sandbox.run(sorted(SCENARIOS, key=lambda name: name == "secrets"))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_golden(scenario, sandbox, outcome, matches_golden):
    matches_golden(outcome.events, scenario, {str(sandbox.home): "/airflow"})


def test_only_the_tasks_that_should_fail_do(outcome):
    assert {key[1] for key, state in outcome.states.items() if state != "success"} == {
        "bind_parameter",
        "credential_clause",
        "fails_halfway",
        "leaks_through_a_cursor",
        "raises_the_password",
    }


@pytest.mark.parametrize(
    ("application", "the_tasks_own", "ours"),
    [("explicit", 1, 1), ("archive", 1, 1), ("bare_names", 1, 2), ("stars", 1, 2), ("hooks", 5, 1)],
)
def test_the_database_is_asked_after_a_task_and_before_it_only_when_needed(
    application, the_tasks_own, ours, outcome, postgres
):
    assert postgres.sessions(application) == the_tasks_own + ours


def test_no_secret_is_in_any_file_of_ours(sandbox, outcome):
    files = [path for path in sandbox.directory.rglob("*") if path.is_file()]
    stored = "".join(path.read_text() for path in files)
    assert "secret_in_sql" in stored
    assert [secret for secret in SECRETS if secret in stored] == []


@on_both_majors
def test_a_scan_with_the_runs_store_gives_the_same(sandbox, outcome):
    scanned = scan_of(sandbox, "--runs", sandbox.directory)
    assert short_of_the_run(scanned, outcome.events) == {
        *("hooks.declares_late", "hooks.fails_halfway", "secrets.secret_in_a_name"),
        # Their table has a hidden column.
        *("mysql.by_position", "transfer.by_position"),
    }
