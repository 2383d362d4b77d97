"""The page walks from a whole dataset without building the links between columns."""

import pytest
from store_support import opened, put, random_history, run_of

from lineage_compat import Edge
from lineage_compat._store.history import History
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.walk import walk
from lineage_compat.testing import dataset


@pytest.mark.parametrize("seed", range(2))
def test_it_is_the_same_walk_from_fewer_links(home, seed):
    edge = Edge(dataset("a").column("id"), dataset("b").column("id"), "identity")
    once = run_of("new.task", 1, inputs="a", outputs="b", edges=[edge])
    with opened(put(home, *random_history(seed), *once)) as store:
        whole, lean = Graph(History(store)), Graph(History(store), column_edges=False)
        whole.load_all()
        lean.load_all()
        assert len(lean.all_links()) < len(whole.all_links())
        assert lean.datasets == whole.datasets
        for node in whole.datasets:
            for upstream in (True, False):
                assert walk(lean, node, upstream=upstream) == walk(whole, node, upstream=upstream)
