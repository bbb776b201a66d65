"""An upgrade of the MCP SDK has one package to check."""

import ast
import importlib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SDK = ("mcp", "mcp_types")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_uses(source):
    """Private modules and names that are imported, and private members of SDK classes that a subclass touches."""
    tree, imported = ast.parse(source), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            for alias in node.names:
                path = [*(module.split(".") if module else ()), *alias.name.split(".")]
                if path[0] in SDK:
                    imported[alias.asname or alias.name] = module, alias.name
                    yield from filter(is_private, path)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in imported and is_private(node.attr):
            yield node.attr
        for base in node.bases if isinstance(node, ast.ClassDef) else ():
            module, name = imported.get(ast.unparse(base).partition("[")[0], (None, None))
            if module:
                members = dir(getattr(importlib.import_module(module), name))
                used = {getattr(inner, "attr", None) or getattr(inner, "name", None) for inner in ast.walk(node)}
                yield from filter(is_private, used.intersection(members))


def test_only_mcp_compat_uses_private_names_of_the_sdk():
    files = [*ROOT.glob("server/**/*.py"), *ROOT.glob("tui/**/*.py")]
    sources = {path: text for path in files if " mcp" in (text := path.read_text())}
    users = {path.relative_to(ROOT).as_posix() for path, text in sources.items() if any(private_uses(text))}
    assert users == {f"server/doorward/mcp_compat/{name}.py" for name in ("dispatcher", "private_names", "runner")}
