"""A tiny kernel, in fresh processes, in a package that holds nothing else but the compiler."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bayesprov import compiling
from bayesprov.compiling import cache

FILES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "callee.py": """
from bayesprov import constants
from bayesprov.compiling.kernel import scalar

@scalar
def scaled(x):
    return constants.FACTOR * x + 0
""",
    "caller.py": """
from bayesprov.callee import scaled
from bayesprov.compiling.kernel import kernel

@kernel
def entry(x):
    return scaled(x) + 1
""",
}
PROGRAM = """
import pathlib, sys, numba
from numba.core.event import install_recorder
{before}
from bayesprov.caller import entry
{after}
with install_recorder("numba:run_pass") as passes:
    print(entry(10), "compiled" if passes.buffer else "loaded")
"""


class Package:
    def __init__(self, root):
        self.root, self.cache = root, root / "cache"
        source = Path(compiling.__file__).parent
        shutil.copytree(
            source, root / "bayesprov/compiling", ignore=shutil.ignore_patterns("__pycache__")
        )
        for name, text in FILES.items():
            (root / "bayesprov" / name).write_text(text)

    def run(self, before="", after="", **settings):
        settings = {"PYTHONPATH": self.root, "NUMBA_CACHE_DIR": self.cache} | settings
        program = PROGRAM.format(before=before, after=after)
        done = subprocess.run(
            [sys.executable, "-B", "-W", "error", "-c", program],
            env=os.environ | {name: str(value) for name, value in settings.items()},
            cwd=self.root,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    def edit(self, name, old, new):
        path = self.root / "bayesprov" / name
        path.write_text(path.read_text().replace(old, new))

    def entries(self):
        return list(self.root.rglob("*.nb[ci]"))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_an_emptied_cache_is_mended_and_a_changed_callee_is_compiled_afresh(package):
    assert package.run() == "21 compiled"
    for path in package.entries():
        path.write_bytes(b"")
    assert package.run() == "21 compiled"
    assert package.run() == "21 loaded"
    package.edit("callee.py", "+ 0", "+ 5")
    assert package.run() == "26 compiled"


def test_an_unwritable_cache_leaves_nothing_beside_the_source_to_go_stale(package):
    # Nobody can make a folder under a file, whereas root ignores permissions.
    (blocked := package.root / "file").touch()
    assert package.run(NUMBA_CACHE_DIR=blocked / "cache") == "21 compiled"
    package.edit("constants.py", "2", "3")
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"], blocked)
    assert package.run(NUMBA_CACHE_DIR="", **home) == "31 compiled"
    assert not package.entries()


def test_code_that_was_replaced_after_its_import_is_not_filed_as_the_new_code(package):
    upgrade = "pathlib.Path('bayesprov/constants.py').write_text('FACTOR = 3')"
    assert package.run(after=upgrade) == "21 compiled"
    assert package.run() == "31 compiled"


def test_an_untested_numba_gets_plain_njit_and_no_cache(package):
    (package.root / "bayesprov/compiling/linking.py").write_text("raise ImportError")
    assert package.run(before="numba.__version__ = '0.680.0'") == "21 compiled"
    assert not package.entries()


def test_no_damage_to_an_entry_changes_what_is_read(tmp_path):
    path, content = tmp_path / "kernel.nbc", bytes(range(40)) * 3
    cache.write_entry(path, content)
    whole = path.read_bytes()
    assert cache.read_entry(path) == content
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert cache.read_entry(path) in (b"", content)


@pytest.mark.parametrize(
    "line",
    [
        "from bayesprov.parts.leaf import VALUE",
        "from bayesprov.parts import (\n    other,\n    leaf,\n)",
        "import bayesprov.parts.leaf as leaf",
        "if True:\n    from bayesprov.parts import leaf",
        "from bayesprov.gathered import VALUE",
    ],
)
def test_the_digest_follows_every_form_of_import(tmp_path, monkeypatch, line):
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    for folder in ("parts", "gathered"):
        (tmp_path / "bayesprov" / folder).mkdir(parents=True)
    (tmp_path / "bayesprov/gathered/__init__.py").write_text("from bayesprov.parts.leaf import *")
    (file := tmp_path / "kernel.py").write_text(line)
    digests = []
    for name, text in (("leaf", "VALUE = 1"), ("unused", "VALUE = 2"), ("leaf", "VALUE = 2")):
        (tmp_path / f"bayesprov/parts/{name}.py").write_text(text)
        digests.append(cache.source_digest(file))
    assert digests[0] == digests[1] != digests[2]


def test_a_kernel_without_its_source_is_not_cached(tmp_path):
    assert cache.entry_path(tmp_path / "frozen.py", "key") is None
