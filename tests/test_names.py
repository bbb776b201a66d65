import ast
from collections import defaultdict

from tests.support.source import modules


def test_each_class_name_is_used_once():
    """So that a name in a traceback, a search or the docs means one thing. A leading underscore makes no new name."""
    places = defaultdict(list)
    for path, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path}:{node.lineno}")
    assert len(places) > 100
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
