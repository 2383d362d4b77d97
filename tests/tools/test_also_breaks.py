"""Tasks that take nothing from a column, and fail without it."""

import attrs
import pytest
from impact_support import DB, operator, python, tasks
from tools_support import store

from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.mentions import names_column


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t (a) SELECT a FROM s ON CONFLICT (qty) DO NOTHING",
        "INSERT INTO t (a) VALUES (1) ON CONFLICT (a) WHERE qty > 0 DO NOTHING",
        "INSERT INTO t (a) VALUES (1) ON CONFLICT (a) DO UPDATE SET a = EXCLUDED.qty",
        "INSERT INTO t (a) SELECT a FROM s RETURNING qty",
        "DELETE\r\n  FROM raw.t RETURNING qty",
        "UPDATE [raw].[t] SET a = 1 OUTPUT inserted.[qty]",
        'CREATE INDEX i ON "raw"."t" USING btree (lower("QTY"))',
        "SELECT a FROM t; CREATE UNIQUE INDEX i ON t (a) INCLUDE (qty)",
        "SELECT a FROM s\nCREATE INDEX i ON t (qty)",
        "ALTER TABLE t ADD CONSTRAINT c CHECK (qty > 0)",
        "ALTER TABLE t ALTER COLUMN qty SET NOT NULL",
        "ALTER TABLE s ADD FOREIGN KEY (a) REFERENCES t (qty)",
        "COMMENT ON COLUMN shop.raw.t.qty IS 'x'",
        "GRANT UPDATE (qty) ON t TO etl",
        "GRANT SELECT (qty) ON t TO etl",
        "ANALYZE t (qty)",
        "OPTIMIZE `my-shop.raw.t` ZORDER BY (qty)",
        "LOAD DATA INFILE 'x' INTO TABLE t (a, qty)",
        "INSERT OVERWRITE TABLE t PARTITION (qty = 1) SELECT a FROM s",
        "INSERT INTO t REPLACE WHERE qty = 1 SELECT * FROM s",
    ],
)
def test_sql_that_names_the_column(sql):
    assert names_column(sql, "shop.raw.t", "qty")


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t (a) SELECT qty FROM s",
        "INSERT INTO o (qty) SELECT a FROM t",
        "UPDATE o SET qty = t.a FROM t WHERE o.k = t.k",
        "MERGE INTO o USING t ON o.k = t.k WHEN MATCHED THEN UPDATE SET qty = t.a",
        "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET a = s.qty",
        "CREATE INDEX i ON other.t (qty)",
        "CREATE INDEX i ON t (a); CREATE INDEX j ON s (qty)",
        "CREATE INDEX qty_i ON t (qty2) -- not qty",
        "COMMENT ON TABLE t IS 'qty'",
    ],
)
def test_sql_that_does_not(sql):
    assert not names_column(sql, "shop.raw.t", "qty")


def test_what_show_lists(cli, home):
    store(
        home,
        operator("d.fill", "INSERT INTO raw.t (a, qty) SELECT a, n FROM s"),
        operator("d.copy", "COPY raw.t (qty) FROM '/data/in.csv'"),
        python("d.reset", "UPDATE raw.t SET qty = 0"),
        operator("d.blind", "INSERT INTO raw.t VALUES (1, 2)"),
        operator("d.upsert", "INSERT INTO raw.t (a) VALUES (1) ON CONFLICT (qty) DO NOTHING"),
        operator("d.index", "CREATE INDEX i ON raw.t (qty)"),
        operator("d.reader", "DELETE FROM raw.t WHERE qty = 0"),
        operator("d.other_column", "UPDATE raw.t SET a = 0"),
        operator("d.other_table", "INSERT INTO core.t (qty) VALUES (1)"),
        operator("d.empty", "TRUNCATE raw.t"),
    )
    answer = cli("show", "raw.t.qty", "--downstream", "--json").json
    assert {task["task_id"]: task["way"] for task in answer["also_breaks"]} == {
        **dict.fromkeys(["fill", "copy", "reset"], "writes"),
        **dict.fromkeys(["upsert", "index"], "names"),
        "blind": "may_write",
    }
    assert "task d.reset (writes it)" in cli("show", "raw.t.qty", "--downstream").out


def test_names_with_digits_that_an_earlier_run_had_otherwise(cli, home):
    store(
        home,
        operator("d.read", "SELECT line2 FROM t2"),
        operator("d.index", "CREATE INDEX i ON t1 (line1)"),
        operator("d.index", "CREATE INDEX i ON t2 (line2)", on_day=2),
    )
    assert "task d.index (its SQL seems to name it" in cli("show", "t2.line2").out


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("CREATE INDEX i ON eu1.old (qty)", "CREATE INDEX i ON eu1.sales (qty)"),
        ("CREATE INDEX i ON sales_2 (qty)", "CREATE INDEX i ON eu1.sales (qty)"),
        ("COMMENT ON COLUMN eu1.sales.id IS 'a'", "COMMENT ON COLUMN eu1.sales.qty IS 'a'"),
    ],
)
def test_a_dotted_name_that_an_earlier_run_had_otherwise(cli, home, before, now):
    store(
        home,
        operator("d.read", "SELECT qty FROM eu1.sales"),
        operator("d.index", before),
        operator("d.index", now, on_day=2),
    )
    assert "task d.index (its SQL seems to name it" in cli("show", "eu1.sales.qty").out


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER SEQUENCE s OWNED BY t.qty",
        "CREATE RULE r AS ON UPDATE TO t WHERE new.qty > 0 DO NOTHING",
        "CREATE PUBLICATION p FOR TABLE t (qty)",
        "UPDATE t SET qty = = 1 WHERE (",
    ],
)
def test_a_statement_whose_lineage_lacks_the_table(cli, home, sql):
    store(home, operator("d.read", "SELECT qty FROM t"), operator("d.other", sql))
    assert "task d.other (its SQL seems to name it" in cli("show", "t.qty").out


def test_a_row_count_is_no_reason_to_load_a_task(cli, home, monkeypatch):
    other = operator("d.other", "INSERT INTO t1 (name) SELECT name FROM s1")
    counted = attrs.evolve(other.lineage.outputs[0], facets={"outputStatistics": {"rowCount": 1}})
    store(
        home,
        attrs.evolve(other, lineage=attrs.evolve(other.lineage, outputs=[counted])),
        operator("d.read", "SELECT name FROM t2"),
        operator("d.measure", 'SELECT "\\" FROM s1;\nCREATE STATISTICS s ON id, "name" FROM t2'),
        operator("d.index", 'SELECT "\\" FROM s1;\nCREATE INDEX i ON t2 ("name")'),
    )
    graphs, create = [], Graph.__init__
    monkeypatch.setattr(Graph, "__init__", lambda *given: graphs.append(given[0]) or create(*given))
    assert "task d.index (its SQL seems to name it" in cli("show", "t2.name").out
    assert {key.task_id for key in graphs[0].tasks} == {"read", "measure", "index"}


def test_a_table_that_some_tasks_name_without_its_schema(cli, home):
    names = {"bare": "t", "half": "raw.t", "whole": "shop.raw.t", "other": "shop.core.t"}
    store(home, *(operator(f"d.{task}", f"SELECT qty FROM {name}") for task, name in names.items()))
    assert tasks(cli, "shop.raw.t.qty") == {"whole", "half?", "bare?"}
    assert tasks(cli, f"{DB}/raw.t.qty") == {"whole?", "half", "bare?"}
