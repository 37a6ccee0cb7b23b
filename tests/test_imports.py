from graphlib import TopologicalSorter

import pytest


def test_no_ring_goes_through_a_packages_own_init():
    """The linter's contract compares siblings, so it misses a ring of a package and its child."""
    graph = pytest.importorskip("grimp").build_graph("cogdiag", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 200  # a ring raises CycleError
