"""The page's API gives the same answers from PostgreSQL as from files."""

import json

from lineage_compat._store import address
from lineage_compat._web.app import OWN_HOST, App, StoreSource
from lineage_compat._web.rights import EVERY_DAG, Rights
from lineage_compat.testing import golden_events

VIEWER = Rights(dags=["demo"], code=EVERY_DAG, logs=EVERY_DAG)


def ask(app, question, query):
    while (response := app.respond(f"api/{question}", query, VIEWER)).status == 202:
        pass
    assert response.status == 200, response.body
    return json.loads(response.body)


def test_the_same_answers_and_no_notice_of_one_host(cli, url, tmp_path):
    file = tmp_path / "lineage" / "events" / "all.jsonl"
    file.parent.mkdir(parents=True)
    file.write_text("".join(f"{event.to_json()}\n" for event in golden_events("demo", "postgres")))
    assert cli("load", tmp_path / "lineage", "--store", url).status == 0
    files = App(lambda: StoreSource(tmp_path / "lineage"))
    database = App(lambda: StoreSource(address.from_url(url)))
    for question, query in [
        *((name, {}) for name in ("names", "columns", "everything")),
        ("around", {"table": "main.costs", "column": "area"}),
        ("dag", {"dag": "demo"}),
        ("task", {"dag": "demo", "task": "process_costs", "run": "some-run"}),
    ]:
        expected = ask(files, question, query)
        if question == "around":
            assert expected["status"]["notices"] == [OWN_HOST]
            expected["status"]["notices"] = []
        assert ask(database, question, query) == expected, question
    assert ask(files, "status", {}) == ask(database, "status", {}) | {"notices": [OWN_HOST]}
    assert ask(database, "status", {})["notices"] == []
