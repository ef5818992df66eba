import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "bayesprov"
LAYERS = [
    {"columns", "compiling"},
    {"io", "formula", "families"},
    {"data"},
    {"sampling"},
    {"results"},
    {"models"},
    {"readmission"},
    {"plots", "studies"},
    {"reporting"},
    {"cli"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def imports(package, visit=ast.walk):
    for path in (PACKAGE / package).rglob("*.py"):
        for node in visit(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, (prefix + alias.name).split(".")) for alias in node.names)


@pytest.mark.parametrize("package", sorted(HEIGHT))
def test_imports_run_one_way(package):
    own = [
        (file, parts[1])
        for file, parts in imports(package)
        if parts[0] == "bayesprov" and parts[1:]
    ]
    assert own
    assert [pair for pair in own if HEIGHT.get(pair[1], 0) > HEIGHT[package]] == []


@pytest.mark.parametrize(("library", "home"), [("matplotlib", "plots"), ("pymc", "models")])
def test_heavy_libraries_have_one_home(library, home):
    on_import = {name: imports(name, ast.iter_child_nodes) for name in HEIGHT}
    users = {name for name, found in on_import.items() if any(p[0] == library for _, p in found)}
    assert users == {home}
