"""The manual's examples run, its links lead somewhere, and its API pages are complete."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import bayesprov as bp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "notebooks" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [p for p in sorted(ROOT.glob("bayesprov/**/*.py")) if b">>> " in p.read_bytes()]


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@pytest.mark.parametrize("file", WITH_EXAMPLES, ids=lambda p: p.relative_to(ROOT).as_posix())
def test_docstring_examples_give_their_output(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    module, flags = importlib.import_module(name), doctest.NORMALIZE_WHITESPACE
    # An example sees only what a user would, and none of its module's names.
    failed, tried = doctest.testmod(module, globs={"bp": bp}, optionflags=flags, verbose=False)
    assert tried and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_site_has_every_page_and_every_public_name():
    listed = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
    docs = ROOT / "docs"
    assert set(listed) == {page.relative_to(docs).as_posix() for page in docs.rglob("*.md")}
    text = "".join(page.read_text("utf-8") for page in docs.glob("api/*.md"))
    described = set(re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE))
    figures = {name for name, _ in inspect.getmembers(bp.plots, inspect.isfunction)}
    assert {name for name in {*bp.__all__, *figures} - described if name[0] != "_"} == {"plots"}
