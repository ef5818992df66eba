import nbformat
from nbclient import NotebookClient

from bayesprov.sampling.progress import progress_bar

CELL = """
from bayesprov.sampling.progress import progress_bar
with progress_bar(None) as report:
    report("Sampling <b>", 1, 4)
"""


def test_a_pipe_gets_a_bar_only_on_request(capsys):
    for wanted in (None, False, True):
        with progress_bar(wanted) as report:
            report("Sampling", 1, 4)
            report("Checking")
        written = capsys.readouterr().err
        assert ("Checking" in written and "25%" in written) if wanted else not written


def test_a_notebook_shows_a_bar_and_then_clears_it():
    shown = []

    class Watcher(NotebookClient):
        def process_message(self, message, *more):
            shown.append(message["content"].get("data", {}).get("text/html"))
            return super().process_message(message, *more)

    notebook = Watcher(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])).execute()
    assert '<progress value="1" max="4"></progress> Sampling &lt;b&gt;' in shown
    assert [output["data"]["text/html"] for output in notebook.cells[0].outputs] == [""]
