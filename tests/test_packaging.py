import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


def imported_modules():
    for path in (ROOT / "bayesprov").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_import_is_a_declared_dependency():
    declared = {canonicalize_name(Requirement(r).name) for r in SETTINGS["project"]["dependencies"]}
    homes = packages_distributions()
    modules = set(imported_modules()) - sys.stdlib_module_names - {"bayesprov"}
    assert "pymc" in modules
    assert not {m for m in modules if declared.isdisjoint(map(canonicalize_name, homes.get(m, ())))}


def test_a_wheel_holds_every_file_of_the_package():
    shipped = {
        path
        for package, patterns in SETTINGS["tool"]["setuptools"]["package-data"].items()
        for pattern in patterns
        for path in ROOT.joinpath(*package.split(".")).glob(pattern)
    }
    files = {path for path in (ROOT / "bayesprov").rglob("[!.]*") if path.is_file()}
    assert not {p for p in files - shipped if p.suffix != ".py" and "__pycache__" not in p.parts}
