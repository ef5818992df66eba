"""The rules of docs/architecture.md."""

import ast
import graphlib
from pathlib import Path

import pytest

from bayesprov.families.catalogue import FAMILIES
from bayesprov.families.links import LINKS

PACKAGE = Path(__file__).parents[1] / "bayesprov"
LAYERS = [
    {"columns", "compiling"},
    {"io", "formula", "families"},
    {"data"},
    {"sampling", "simulate"},
    {"results"},
    {"models"},
    {"readmission"},
    {"plots", "studies"},
    {"reporting"},
    {"cli"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
TREES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def imported(tree, visit=ast.walk):
    for node in visit(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (tuple((prefix + alias.name).split(".")) for alias in node.names)


def own_imports(tree):
    """Return the package's modules that a module imports, inside its functions too."""
    names = [name[1:] for name in imported(tree) if name[0] == "bayesprov"]
    return {module for name in names for module in (name, name[:-1]) if module in TREES}


def places(is_wrong, modules):
    found = ((module, node) for module in modules for node in ast.walk(TREES[module]))
    return [f"{'/'.join(module)}.py:{node.lineno}" for module, node in found if is_wrong(node)]


def test_every_folder_has_a_layer():
    assert {module[0] for module in TREES if len(module) > 1} == set(HEIGHT)


def test_imports_run_one_way():
    pairs = [(module, other) for module, tree in TREES.items() for other in own_imports(tree)]
    assert pairs
    assert not [(a, b) for a, b in pairs if HEIGHT.get(b[0], 0) > HEIGHT.get(a[0], len(LAYERS))]


def test_no_import_cycle():
    graph = {module: own_imports(tree) for module, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


@pytest.mark.parametrize(("library", "home"), [("matplotlib", "plots"), ("pymc", "models")])
def test_heavy_libraries_have_one_home(library, home):
    on_import = {module: imported(tree, ast.iter_child_nodes) for module, tree in TREES.items()}
    users = {
        module[0] for module, names in on_import.items() if any(n[0] == library for n in names)
    }
    assert users == {home}


def test_only_families_compare_a_link_or_a_family_by_name():
    names = {*LINKS, *FAMILIES} - {"estimate"}  # which is also the name of an argument
    classes = {kind.__name__ for kind in FAMILIES.values()}
    codes = {name.upper() for name in names}

    def asks_which(node):
        is_test = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance"
        return (is_test or isinstance(node, ast.Compare | ast.MatchValue)) and any(
            getattr(part, "value", None) in names or getattr(part, "id", "") in classes | codes
            for part in ast.walk(node)
        )

    assert places(asks_which, [module for module in TREES if module[0] == "families"])
    assert not places(asks_which, [module for module in TREES if module[0] != "families"])


def test_no_kernel_indexes_a_numbered_buffer():
    def is_numbered(node):
        if not (isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute)):
            return False
        is_pool = node.value.attr in ("vectors", "matrices", "cells", "units", "rows", "blocks")
        first = getattr(node.slice, "elts", [node.slice])[:1]
        return is_pool and any(isinstance(index, ast.Constant) for index in first)

    assert is_numbered(ast.parse("state.vectors[3]", mode="eval").body)
    assert not places(is_numbered, [module for module in TREES if "kernels" in module])
