"""The queries of `show` for dates, folders and counts, in files and in PostgreSQL."""

import sqlalchemy as sa
from store_support import ago, opened, put

from lineage_compat._store.filters import EVERYTHING
from lineage_compat._store.history import History
from lineage_compat._store.impact import queries
from lineage_compat._store.impact.finding import find, search
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.walk import walk
from lineage_compat.testing import task_event


def test_dated_files_under_a_folder_and_an_idle_run(place):
    for days in (4, 3, 2):
        file, when = f"s3://lake/100%_é!/{ago(days):%F}/x.csv", {"logical_date": ago(days)}
        put(
            place,
            task_event("a.write", inputs="first", outputs=file, **when),
            task_event("b.file", inputs=file, outputs="shard_" + str(days), **when),
        )
    put(
        place,
        task_event("a.write", logical_date=ago(1)),
        task_event("c.folder", inputs="s3://lake/100%_é!", unknown=True),
        task_event("c.other", inputs="s3://lake/100xxé!"),
    )
    with opened(place) as store:
        graph = Graph(History(store))
        walked = walk(graph, find(graph, "first"), upstream=False)
        assert sorted(key.task_id for key in walked.tasks()) == ["file", "folder", "write"]
        assert sum(node.name.startswith("shard_") for node in walked.nodes()) == 3
        assert [node.name for node in search(graph, "LAKE x.csv")] == [
            "100%_é!/{YYYY}-{MM}-{DD}/x.csv"
        ]
        assert graph.not_seen_whole() == ([("c", "folder")], 4)


def test_many_tasks_share_their_queries(place):
    for number in range(100):
        put(
            place,
            task_event(f"a.t{number}", inputs="hub", outputs=f"old_{number}", logical_date=ago(3)),
            task_event(f"a.t{number}", inputs="hub", outputs=f"new_{number}", logical_date=ago(2)),
            task_event(f"b.t{number}", inputs=f"shop.new_{number}", logical_date=ago(2)),
        )
    with opened(place) as store:
        statements = []
        sa.event.listen(store.connection, "before_execute", lambda *a: statements.append(a[1]))
        graph = Graph(History(store))
        walked = walk(graph, find(graph, "hub"), upstream=False)
    assert len(walked.tasks()) == 200
    assert sum(node.name.startswith("old_") for node in walked.nodes()) == 100
    # Only to read an earlier run that did something else is a task asked about alone.
    assert len(statements) < 100 * 3 + 50


def test_each_tasks_shapes_are_looked_for_among_its_own_last_successes(place, monkeypatch):
    monkeypatch.setattr(queries, "_SUCCESSES", 3)
    outputs = {"a.busy": "xyzzz", "a.changing": "xxyzz", "a.new": "xy"}
    for task, names in outputs.items():
        for day, name in enumerate(names):
            put(place, task_event(task, outputs=name, logical_date=ago(9 - day)))
        put(place, task_event(task, "failed", outputs="w", logical_date=ago(1)))
    queries._shapes.cache_clear()
    with opened(place) as store:
        found = queries.last_of_each_shape(store, store.tasks(), EVERYTHING)
    queries._shapes.cache_clear()
    counts = {key.task_id: len(times) for key, times in found.items()}
    assert counts == {"busy": 1, "changing": 2, "new": 2}
