import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from notebooks import run

COMMITTED = sorted(run.FOLDER.glob("*.ipynb"))


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: path.stem)
def test_committed_outputs_are_clean_and_support_the_prose(path):
    notebook = nbformat.read(path, as_version=4)
    assert [*run.faults(notebook), *run.stale_numbers(notebook)] == []
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    text = path.read_text(encoding="utf-8")
    assert "image/png" in text
    assert "jupyter.widget" not in text


@pytest.mark.parametrize(
    ("prose", "stale"),
    [("**13%**", 0), ("**0.13** and **1,250**", 0), ("**12%**", 1), ("**0.127**", 1), ("7", 0)],
)
def test_a_bold_number_must_round_from_the_output(prose, stale):
    cell = new_code_cell(outputs=[new_output("stream", text="0.126 of 1250")])
    notebook = new_notebook(cells=[cell, new_markdown_cell(prose)])
    assert len(list(run.stale_numbers(notebook))) == stale


@pytest.fixture(scope="module")
def executed():
    sources = {
        "fit": "import bayesprov as bp\n"
        "counts = bp.datasets.surgical()\n"
        "fit = bp.ProviderModel(counts, 'deaths ~ 1', levels='hospital', trials='operations')"
        ".fit(seed=1)",
        "figure": "bp.plots.caterpillar(fit)",
        "assigned": "figure = bp.plots.ranks(fit)",
        "pyplot": "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        "after pyplot": "bp.plots.caterpillar(fit)",
        "slider": "from ipywidgets import interact\ninteract(lambda x: 1 / x, x=0);",
        "warning": "import warnings\nwarnings.warn('mind')",
        "path": "import os\nprint(os.getcwd())",
    }
    notebook = new_notebook(cells=[new_code_cell(source) for source in sources.values()])
    run.execute(notebook)
    return notebook, dict(zip(sources, notebook.cells, strict=True))


def test_figures_show_once(executed):
    expected = {"figure": 1, "assigned": 0, "pyplot": 1, "after pyplot": 1}
    images = {
        name: sum("image/png" in output.get("data", {}) for output in executed[1][name].outputs)
        for name in expected
    }
    assert images == expected


def test_a_warning_a_path_and_a_broken_slider_are_faults(executed):
    kinds = sorted(fault.split(":")[0] for fault in run.faults(executed[0]))
    assert kinds == ["A path of this machine", "A warning", "ZeroDivisionError"]


def test_a_notebook_that_stalls_once_starts_again(tmp_path):
    marker = str(tmp_path / "stalled")
    source = (
        f"import os, time\nif not os.path.exists({marker!r}):\n"
        f"    os.mkdir({marker!r})\n    time.sleep(600)\nprint('done')"
    )
    notebook = new_notebook(cells=[new_code_cell(source)])
    run.execute(notebook, seconds=3)
    assert run.text_of(notebook.cells[0].outputs[0]) == "done\n"
