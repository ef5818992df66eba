"""Execute the notebooks, and fail on an error, a warning or a path of this machine in an output.

python notebooks/run.py [--refresh] [NOTEBOOK ...]
"""

import argparse
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError
from nbformat import NotebookNode
from traitlets.config import Config

FOLDER = Path(__file__).resolve().parent
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?%?")


def execute(notebook: NotebookNode, seconds: int = 180) -> None:
    config = Config({"KernelManager": {"transport_encryption": "auto"}})
    options = {"timeout": seconds, "record_timing": False}
    options["resources"] = {"metadata": {"path": FOLDER}}
    # Now and then ipykernel 7 misses a request. A cell that really hangs fails every time.
    for tries_left in (2, 1, 0):
        client = NotebookClient(notebook, config=config, shutdown_kernel="immediate", **options)
        try:
            client.execute()
            return
        except CellTimeoutError:
            if not tries_left:
                raise
            print("A cell timed out, so the notebook starts again.", flush=True)


def text_of(output: dict) -> str:
    return output.get("text") or output.get("data", {}).get("text/plain", "")


def faults(notebook: NotebookNode) -> Iterator[str]:
    """Yield what is wrong with the outputs. A slider keeps its errors in its widget's state."""
    widgets = notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    for holder in [*notebook.cells, *(widget["state"] for widget in widgets.values())]:
        for output in holder.get("outputs", []):
            if output["output_type"] == "error":
                yield f"{output['ename']}: {output['evalue']}"
            elif output.get("name") == "stderr":
                yield f"A warning: {output['text']}"
            elif any(str(root) in text_of(output) for root in (FOLDER.parent, sys.prefix)):
                yield f"A path of this machine: {text_of(output)}"


def tidy(notebook: NotebookNode) -> None:
    """Remove what means nothing without a kernel: sliders, progress bars and their state."""
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if text_of(output).strip() and WIDGET_VIEW not in output.get("data", {})
            ]


def stale_numbers(notebook: NotebookNode) -> Iterator[str]:
    """Yield each bold number in the prose that no output since the previous prose rounds to."""
    shown: list[float] = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            shown += map(_value, NUMBER.findall(" ".join(map(text_of, cell.outputs))))
            continue
        for stated in NUMBER.findall(" ".join(re.findall(r"\*\*(.+?)\*\*", cell.source))):
            places = len(stated.rstrip("%").partition(".")[2]) + 2 * stated.endswith("%")
            if all(abs(value - _value(stated)) > 0.5001 * 10**-places for value in shown):
                yield f"The prose says {stated}, and the output above it does not."
        shown = []


def _value(number: str) -> float:
    return float(number.rstrip("%").replace(",", "")) / (100 if number.endswith("%") else 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(FOLDER.glob("*.ipynb")))
    parser.add_argument("--refresh", action="store_true", help="write the new outputs")
    options, failed = parser.parse_args(), False
    for path in options.notebooks:
        notebook, start = nbformat.read(path, as_version=4), time.perf_counter()
        execute(notebook)
        found = list(faults(notebook))
        if options.refresh:
            tidy(notebook)
            nbformat.write(notebook, path)
            found += stale_numbers(notebook)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s", *found, sep="\n  ", flush=True)
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
