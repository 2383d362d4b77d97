"""Stores for the page, and a small server that mounts it."""

import contextlib
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import attrs
from tools_support import day

from lineage_compat import AssetTrigger, Dataset, Problem, TaskLink, TaskOutline, XComPull
from lineage_compat._model.merge import credited
from lineage_compat._web.app import App, StoreSource
from lineage_compat._web.rights import ALL_RIGHTS
from lineage_compat.sql import analyze
from lineage_compat.testing import dag_event, dataset, task_event

PREFIX = "/team%20a/lineage"
WAREHOUSE = "postgres://warehouse:5432"
AIRFLOW = "https://airflow.example.com"


def app_of(place, **options):
    return App(lambda: StoreSource(place), **options)


def ask(app, question, rights=ALL_RIGHTS, **query):
    """Its status and JSON, once the store has been indexed."""
    while (response := app.respond(f"api/{question}", query, rights)).status == 202:
        pass
    return response.status, json.loads(response.body)


@contextlib.contextmanager
def serving(app, rights=ALL_RIGHTS, token=None, pages=None):
    """Gives the page's URL. `pages` are other paths' HTML."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path = url.path.removeprefix(PREFIX)
            if not url.path.startswith(PREFIX):
                answer = 200, {"Content-Type": "text/html"}, (pages or {}).get(path, "").encode()
            elif token and "api" in path and self.headers["Authorization"] != f"Bearer {token}":
                answer = 401, {}, b'{"detail": "Not authenticated"}'
            else:
                query = dict(parse_qsl(url.query, keep_blank_values=True))
                answer = app.respond(path, query, rights)
            with contextlib.suppress(ConnectionError):
                self.send_response(answer[0])
                for header in answer[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer[2])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()


def sql_task(name, sql, state="succeeded", **fields):
    lineage = credited(analyze(sql, dialect="postgres", namespace=WAREHOUSE), "operator")
    dag_id, _, task_id = name.partition(".")
    usual = {"operator": "SQLExecuteQueryOperator", "url": f"{AIRFLOW}/dags/{dag_id}"}
    usual["log_url"] = f"{AIRFLOW}/dags/{dag_id}/tasks/{task_id}"
    return attrs.evolve(task_event(name, state, **usual | fields), lineage=lineage)


SHOP_SQL = {
    "sales.clean_orders": """CREATE TABLE staging.orders AS
SELECT id AS order_id, customer_id, product_id,
       qty, price, created_at::date AS day
FROM raw.orders
WHERE status <> 'test'""",
    "sales.build_lines": """CREATE TABLE core.order_lines AS
SELECT o.order_id, o.customer_id, o.day, p.category,
       o.qty * o.price AS revenue,
       o.qty * (o.price - p.cost) AS margin
FROM staging.orders o
JOIN raw.products p ON p.id = o.product_id""",
    "finance.daily_revenue": """CREATE TABLE mart.daily_revenue AS
SELECT day, category, sum(revenue) AS revenue, sum(margin) AS margin
FROM core.order_lines
GROUP BY day, category""",
    "marketing.customer_value": """CREATE TABLE mart.customer_value AS
SELECT customer_id, sum(revenue) AS lifetime_value
FROM core.order_lines
GROUP BY customer_id""",
    "sales.check_orders": "SELECT count(*) FROM staging.orders WHERE qty <= 0",
    "stock.archive": """-- Keep a copy for the auditors.
DELETE FROM audit.orders;
INSERT INTO audit.orders
SELECT * FROM staging.orders""",
}


def shop():
    """A small shop's pipeline, with something of every kind."""
    landed = Dataset("s3://lake", "orders/2025-03-01/orders.parquet")
    raw = dataset("raw.orders", WAREHOUSE)
    yield task_event("ingest.load_orders", inputs=landed, outputs=raw, operator="S3ToSqlOperator")
    for name, sql in SHOP_SQL.items():
        yield sql_task(name, sql)


def random_events(seed, dags=("a", "b", "hidden_c", "hidden_d")):
    """Tasks over a few tables, with loops, doubts, files, views and every kind of link.

    Whatever only a hidden DAG knows has "hidden" in its name.
    """
    chance = random.Random(seed)
    tables = [f"t{number}" for number in range(chance.choice([6, 12]))]
    files = ["s3://lake/in", "s3://lake/in/2025-03-0{}/x.csv", "s3://lake/in/y.csv"]
    keys = [(dag, f"task{number}") for dag in dags for number in range(3)]
    for dag, task in keys:
        known = tables + [f"hidden_t{number}" for number in range(3)] * ("hidden" in dag)
        columns = ["x", "y", "z"] + ["hidden_w"] * ("hidden" in dag)
        for number in range(1, chance.choice([2, 2, 3])):
            source, other, target = (chance.choice(known) for _ in range(3))
            one, two = chance.sample(columns, 2)
            state = chance.choice(["succeeded"] * 5 + ["failed", "skipped"])
            fields = {"logical_date": day(number), "error": f"ERROR of {dag}"}
            fields["time"] = day(number, hour=chance.uniform(0, 20))
            linked = chance.choice(keys)
            if chance.random() < 0.3:
                fields["waits_for"] = (TaskLink(dag_id=linked[0], task_id=linked[1]),)
            if chance.random() < 0.2:
                fields["triggers"] = (TaskLink(dag_id=linked[0]),)
            sql = chance.choice(
                [
                    f"INSERT INTO {target} ({one}) SELECT {two} FROM {source}",
                    f"INSERT INTO {target} (x, y) SELECT a.x, b.{two} FROM {source} a, {other} b",
                    f"INSERT INTO {target} (x) SELECT {one} FROM {source} WHERE {two} > 0",
                    f"INSERT INTO {target} SELECT * FROM {source}",
                    f"SELECT count(*) FROM {source} WHERE {one} IS NULL",
                    None,
                    None,
                ]
            )
            if sql:
                event = sql_task(f"{dag}.{task}", sql, state, **fields)
            else:
                ends = [chance.choice(files).format(number), source]
                chance.shuffle(ends)
                fields |= {"inputs": ends[0], "outputs": ends[1:] * chance.randint(0, 1)}
                event = task_event(f"{dag}.{task}", state, namespace=WAREHOUSE, **fields)
            yield attrs.evolve(event, lineage=_with_more(event.lineage, chance, linked, known))
    for dag in dags:
        trigger = AssetTrigger(dataset=dataset(chance.choice(tables), WAREHOUSE))
        outlines = [TaskOutline(task_id=f"task{number}") for number in range(chance.randint(2, 4))]
        yield dag_event(dag, "started", tasks=outlines, triggers=[trigger], logical_date=day(2))


def _with_more(lineage, chance, linked, tables):
    if chance.random() < 0.3:
        lineage = attrs.evolve(lineage, xcom_pulls=[XComPull(dag_id=linked[0], task_id=linked[1])])
    if chance.random() < 0.2:
        problem = Problem(code="unobserved", message="PROBLEM", fix="FIX")
        lineage = attrs.evolve(lineage, problems=[*lineage.problems, problem])
    if chance.random() < 0.2 and lineage.inputs and lineage.inputs[0].namespace == WAREHOUSE:
        sql = f"CREATE VIEW {lineage.inputs[0].name} AS SELECT y AS x FROM {chance.choice(tables)}"
        view = analyze(sql, dialect="postgres", namespace=WAREHOUSE)
        lineage = attrs.evolve(lineage, definitions=view.edges)
    return lineage
