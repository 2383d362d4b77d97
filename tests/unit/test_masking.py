"""Known secrets, names, facets, problems and log lines. Errors and SQL have their own files."""

import html
import json
import re
import shlex
import subprocess
import sys
from urllib.parse import quote, quote_plus

import pytest

from lineage_compat import Connection, Dataset, Edge, Lineage, Problem, Query
from lineage_compat._config.options import Options
from lineage_compat._masking import secrets
from lineage_compat._masking.masker import (
    Masker,
    describe_error,
    mask_this_process,
    shown_setting,
)
from lineage_compat._masking.names import is_secret_key
from lineage_compat._safety import guard

SECRET = "hunter"
MODES = ["redacted", "full", "none"]


def knowing(*known, mode="redacted"):
    return Masker(secrets=frozenset(known), sql_text=mode, error_text=mode)


@pytest.fixture(autouse=True)
def _a_fresh_process(monkeypatch):
    monkeypatch.setattr(secrets, "_remembered", set())
    monkeypatch.setattr(secrets, "_airflow_patterns", tuple)
    mask_this_process(Options())
    yield
    mask_this_process(Options())


@pytest.mark.parametrize(
    "key",
    [
        "pwd",
        "PASSWORD",
        "db_pass",
        "account_key",
        "accountKey",
        "X-Api-Key",
        "stripeKey",
        "auth",
        "Authorization",
        "sasl.password",
        "client_secret",
        "keyfile_dict",
        "private_key_content",
        "connection_string",
        "sasToken",
        "extra__snowflake__private_key_file_pwd",
        "sasl.jaas.config",
        "aws_session_token",
        "Cookie",
        "webhook_url",
        "auth_header",
    ],
)
def test_a_key_that_may_hold_a_secret(key):
    assert is_secret_key(key)


@pytest.mark.parametrize(
    "key",
    [
        "auth_type",
        "key_path",
        "token_url",
        "author",
        "passenger",
        "monkey",
        "partition_key",
        "primaryKey",
        "s3_key",
        "secret_name",
        "private_key_file",
        "max_tokens",
        "sasl.mechanism",
        "authenticator",
        "host",
    ],
)
def test_a_key_that_holds_none(key):
    assert not is_secret_key(key)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("secret", ["open sesame's/2", 'a"b\\c\nd', "pä€ß😀+%&=", "\\\\tail\\"])
def test_a_known_secret_is_masked_in_every_spelling(secret, mode):
    spellings = [
        secret,
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        quote(quote(secret, safe="")),
        re.sub("%..", lambda escape: escape[0].lower(), quote_plus(secret)),
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(secret)[1:-1])[1:-1],
        repr(secret)[1:-1],
        repr(secret.encode())[2:-1],
        secret.replace("'", "''"),
        html.escape(secret),
        shlex.quote(secret)[1:-1],
    ]
    for spelling in spellings:
        assert knowing(secret, mode=mode).text(f"< {spelling} >") == "< *** >"


def test_airflows_secrets_and_those_of_connections_are_one_set():
    secrets.ask_airflow(lambda: [re.escape("from air.flow")])
    extra = {"session_kwargs": {"aws_secret_access_key": "from extra"}}
    secrets.remember_connection(Connection(conn_id="c", password="from login", extra=extra))
    assert Masker().text("from air.flow, from extra, from login") == "***, ***, ***"
    assert describe_error(OSError("from air.flow, from login")) == "OSError: ***, ***"


def test_a_connections_plain_settings_shred_nothing():
    extra = {
        "auth_type": "orders",
        "key_path": "/etc/keys",
        "auth": "kerberos",
        "use_token": "false",
    }
    secrets.remember_connection(Connection(conn_id="c", extra=extra))
    text = "orders in /etc/keys need kerberos: false"
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "CREATE USER u WITH ENCRYPTED PASSWORD '§'",
        "ALTER ROLE u PASSWORD E'a\\'§'",
        "ALTER ROLE u PASSWORD 'it''s §'",
        "ALTER ROLE u PASSWORD $x$§$x$",
        "CREATE LOGIN u WITH PASSWORD = N'§'",
        "create user u identified by §;",
        "CREATE USER u IDENTIFIED WITH caching_sha2_password BY '§'",
        "COPY t FROM 's3://b/k' WITH CREDENTIALS AS '§'",
        "CREDENTIALS=(AWS_SECRET_KEY='§' AWS_TOKEN='§') ENCRYPTION=(MASTER_KEY='§')",
        "CREATE SECRET s TYPE = GENERIC_STRING SECRET_STRING = '§'",
        "SET fs.azure.account.key.acct.dfs.core.windows.net=§",
        "OPTIONS ('user' 'u', 'password' '§', 'fs.s3a.secret.key' = '§')",
        "SELECT dblink('host=h user=u password=§ dbname=d', 'SELECT 1')",
        "dblink('host=db password=''§''', 'SELECT 1')",
        "Server=h;Uid=u;Pwd={a;§};",
        "postgresql://u:a@§@h/db",
        "redis://:§@h",
        "s3://AKIA:a/§@bucket/key",
        "https://§@example.com/repo",
        "https://b.example.com/k?X-Amz-Credential=§&X-Amz-Signature=§&x=1",
        "jdbc:oracle:thin:u/§@h:1521/s",
        '{"client_secret": "§", "Authorization": "Bearer §§"}',
        "Log in with\npassword: §",
        "load --db-password § && curl -u etl:§ example.com",
        "-----BEGIN PRIVATE KEY-----\n§\n-----END PRIVATE KEY-----",
    ],
)
def test_a_plain_credential_is_masked_in_a_description_and_in_full_text(text):
    text, masker = text.replace("§", SECRET), knowing(mode="full")
    (query,) = masker.lineage(Lineage(queries=[Query(text=text)])).queries
    assert SECRET not in masker.text(text) + masker.error(text) + query.text


@pytest.mark.parametrize(
    "text",
    [
        "SELECT password, token FROM users u JOIN tokens t ON t.token = u.token",
        "UPDATE users SET password_changed = 'yes', token_type = 'web' WHERE customer_key = 'x'",
        "COPY t FROM 's3://bucket/a@b/key' IAM_ROLE 'arn:aws:iam::1:role/r'",
        "LOCATION 'abfss://box@acct.dfs.core.windows.net/a' -- see hdfs://node:8020/u@x",
        "Ask ann@example.com, or read https://wiki.example.com/etl?page=4 on the 'orders' feed.",
    ],
)
def test_full_text_and_descriptions_keep_all_else(text):
    masker = knowing(mode="full")
    (query,) = masker.lineage(Lineage(queries=[Query(text=text)])).queries
    assert {query.text, masker.error(text), Masker().text(text)} == {text}


def test_none_keeps_no_text_and_all_lineage():
    table = Dataset("db://h", "t")
    failed = Problem(code="x", message="No lineage from X: no luck", exception="OSError")
    facets = {"run": {"sql": "SELECT a FROM t", "errorMessage": "no luck", "team": "finance"}}
    lineage = Lineage(
        inputs=[table], queries=[Query(text="SELECT 1")], problems=[failed], run_facets=facets
    )
    assert knowing(mode="none").lineage(lineage) == Lineage(
        inputs=[table],
        problems=[Problem(code="x", message="No lineage from X", exception="OSError")],
        run_facets={"run": {"sql": "***", "errorMessage": "***", "team": "finance"}},
    )
    assert knowing(mode="none").error(OSError("no luck")) is None


@pytest.mark.parametrize("password", ["postgres", "shop2025", "customer_orders", "orders"])
def test_a_password_that_is_also_a_name_changes_no_identity(password):
    source = Dataset("postgres://db:5432", "shop2025.public.customer_orders")
    target = Dataset("s3://lake", "shop2025/customer_orders_daily")
    edge = Edge(source.column(password), target.column("id"), "identity")
    lineage = Lineage(inputs=[source], outputs=[target], edges=[edge])
    assert knowing(password).lineage(lineage) == lineage


def test_a_partition_that_is_called_like_a_secret_keeps_its_name():
    prices = [Dataset("s3://lake", f"prices/token={token}/day=1") for token in ("ETH", "BTC")]
    assert Masker().lineage(Lineage(inputs=prices)).inputs == tuple(prices)


@pytest.mark.parametrize("mode", MODES)
def test_a_known_secret_leaves_every_part_of_a_lineage(mode):
    secret = "Hunter.hunter-2"
    table = Dataset(
        "db://h",
        f"d.x{secret}y",
        database="d",
        schema="xHunter",
        table="hunter-2y",
        columns=(secret.lower(),),
        column_types={secret: "int"},
        partitions=(secret,),
        facets={"dataSource": {"uri": secret}, "mine": {secret: [secret]}},
    )
    lineage = Lineage(
        outputs=[table],
        edges=[Edge(table.column(secret), table.column(secret.upper()), "identity")],
        queries=[Query(text=f"SELECT x{secret}y")],
        problems=[Problem(code="x", message=f"no {secret}", fix=secret, datasets=(table,))],
        job_facets={"job": {"note": secret}},
    )
    assert SECRET not in repr(knowing(secret, mode=mode).lineage(lineage)).lower()


@pytest.mark.parametrize(
    ("column", "masked"),
    [
        ("hmac(email, 'hunter')", "hmac(email, '***')"),
        ('name = "hunter"', 'name = "***"'),
        ("a || 'hunter'", "a || '***'"),
        ("if(id=4111111111, 1, 0)", "if(id=***, 1, 0)"),
        ("'ann@example.com'", "'***'"),
        ("hunter2x_total", "***_total"),
        ("078-05-1120", "***"),
        *(
            (name, name)
            for name in ("'north'", "Owner's name", "addr1line2", "20250101", "q1_2024")
        ),
    ],
)
def test_a_column_that_is_named_after_a_value(column, masked):
    facets = {"schema": {"fields": [{"name": column}]}}
    table = Dataset("db://h", "t", columns=(column,), column_types={column: "int"}, facets=facets)
    sql = "SELECT * FROM s PIVOT (sum(a) FOR b IN ('north', 'Hunter2x', '078-05-1120', '20250101'))"
    edge = Edge(table.column(column), table.column(column), "identity")
    lineage = Masker().lineage(Lineage(outputs=[table], edges=[edge], queries=[Query(text=sql)]))
    (table,), (edge,) = lineage.outputs, lineage.edges
    assert {
        *table.columns,
        *table.column_types,
        table.facets["schema"]["fields"][0]["name"],
        edge.source.column,
        edge.target.column,
    } == {masked}


@pytest.mark.parametrize(
    "facet",
    [
        {"pwd": "§", "account_key": "§", "pin": 4711},
        {"credentials": {"a": ["§"], "b": {"c": "§"}}},
        {"tags": [{"key": "db_password", "value": "§"}]},
        {"environmentVariables": [{"name": "HOME", "value": "§"}]},
        {"env": {"HOME": "§"}, "headers": {"X-Mine": "§"}, "arguments": ["-p", "§"]},
        {"conf": [["spark.db.password", "§"]], "rows": {"§@example.com": 1}},
        {"language": "python", "sourceCode": "connect(§)"},
        {"query": "name:§", "note": "select a from t where b = '§'"},
        {"message": "no row for '§'", "stackTrace": "KeyError: '§'"},
        {"link": "https://hooks.example.com/§", "contact": "§@example.com"},
        {"properties": '{"a": "§"}', "dsn": "§", "target": "host=h password=§"},
    ],
)
def test_a_value_in_a_facet_is_masked(facet):
    facets = {"mine": json.loads(json.dumps(facet).replace("§", SECRET))}
    table = Dataset("db://h", "t", facets=facets)
    masked = repr(Masker().lineage(Lineage(inputs=[table], run_facets=facets, job_facets=facets)))
    assert SECRET not in masked
    assert "4711" not in masked


@pytest.mark.parametrize("mode", ["redacted", "none"])
def test_a_column_lineage_facet_loses_the_values_of_its_expressions(mode):
    sql = f"hmac(a, '{SECRET}')"
    source = {"name": "t", "field": sql, "transformations": [{"description": sql}]}
    column = {"inputFields": [source], "transformationDescription": sql}
    masked = knowing(mode=mode).facets({"columnLineage": {"fields": {sql: column}}})
    assert list(masked["columnLineage"]["fields"]) == ["hmac(a, '***')"]
    assert SECRET not in repr(masked)


def test_a_columns_type_loses_its_values():
    table = Dataset("db://h", "t", column_types={"a": "enum('ann','bo')", "b": "varchar(16777216)"})
    assert Masker().dataset(table).column_types == {"a": "enum('***')", "b": "varchar(16777216)"}


def test_facets_stay_useful():
    job = "550e8400-e29b-41d4-a716-446655440000"
    facets = {
        "schema": {"fields": [{"name": "password", "type": "text", "description": "It's 'x'"}]},
        "symlinks": {"identifiers": [{"namespace": "s3://b1x2y3z4", "name": "t/2025010100"}]},
        "externalQuery": {"externalQueryId": job, "source": "bigquery"},
        "ownership": {"owners": [{"name": "team@example.com"}]},
        "dataQualityAssertions": {"assertions": [{"assertion": "unique", "column": "addr1line2"}]},
        "tags": {"tags": [{"key": "tier", "value": "gold"}]},
        "mine": {"_producer": "https://example.com/a", "jobId": job, "rows": 1234567, "ok": True},
    }
    assert Masker().facets(facets) == facets
    sql = {"mine": {"query": "SELECT a FROM t WHERE b = 'c'"}}
    assert Masker().facets(sql) == {"mine": {"query": "SELECT a FROM t WHERE b = '***'"}}
    assert knowing(mode="full").facets(sql) == sql


def test_a_problem_keeps_its_datasets_and_loses_an_errors_values():
    table = Dataset("db://h1:5432", "a1b2c3d4.s.t_1234567")
    ours = f"db://h1:5432 could not be asked, so the columns of {table.name} are not known."
    problems = [
        Problem(code="a", message=ours, exception="OSError", datasets=(table,)),
        Problem(code="b", message=f"No lineage from X.y: no row '{SECRET}'", exception="OSError"),
    ]
    messages = [
        problem.message for problem in Masker().lineage(Lineage(problems=problems)).problems
    ]
    assert messages == [ours, "No lineage from X.y: no row '***'"]


def fail_twice():
    try:
        int("hunter")
    except ValueError as error:
        raise KeyError("hunter") from error


@pytest.mark.parametrize(
    ("mode", "last_line"),
    [
        ("redacted", "ValueError: invalid literal for int() with base 10: '***'"),
        ("full", "ValueError: invalid literal for int() with base 10: 'hunter'"),
        ("none", "ValueError"),
    ],
)
def test_log_lines_and_tracebacks_follow_error_text(mode, last_line, caplog):
    secrets.ask_airflow(lambda: ["sesame"])
    mask_this_process(Options(error_text=mode))
    with guard.caught() as outcome:
        fail_twice()
    guard.log.warning("sent %s: %r", "sesame", outcome.error, exc_info=outcome.error)
    assert caplog.messages[0].startswith("sent ***: ")
    assert "in fail_twice\nKeyError" in caplog.text
    assert caplog.messages[0].endswith(f"\n{last_line}")
    assert (SECRET in caplog.text) == (mode == "full")
    assert (SECRET in describe_error(outcome.error)) == (mode == "full")


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("api_key", "x", "***"),
        ("url", "s3://me:a/b@bucket/path?v=1", "s3://***@bucket/path?v=***"),
        ("url", "me:pw@host/path", "***@host/path"),
        ("", "'x' is no number", "'x' is no number"),
    ],
)
def test_a_setting_is_shown_without_its_secrets(key, value, shown):
    assert shown_setting(key, value) == shown


def test_an_error_and_a_lineage_with_no_sql_need_no_parser():
    script = """
import sys
from lineage_compat import Lineage, Problem
from lineage_compat._masking.masker import Masker
Masker().error(OSError("x"), ["SELECT 'x'"])
Masker().lineage(Lineage(problems=[Problem(code="x", message="y")], run_facets={"a": {"b": "c"}}))
assert "sqlglot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
