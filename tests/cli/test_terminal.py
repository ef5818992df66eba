import subprocess
import sys

import pytest

from bayesprov.cli.terminal import in_flags


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ('pass missing="drop" to leave', "pass --missing drop to leave"),
        (
            "for example with suppressed_below=11, and",
            "for example with --suppressed-below 11, and",
        ),
        ("List levels= from the outermost", "List --level from the outermost"),
        ("Name it with read_table(path, sep=).", "Name it with --sep."),
        ('read_table(path, decimal=".") or decimal=",".', '--decimal "." or --decimal ",".'),
        ("set sep= or skiprows= in read_table.", "set --sep or --skiprows."),
        ("are right, pass shrunken=False.", "are right, pass --not-shrunken."),
        ("or pass `overwrite=True`.", "or pass --overwrite."),
        ("A patient's risk. Prefer method='all'.", "A patient's risk. Prefer --method all."),
        (
            'Pass percent=["Score", "Expected Rate"].',
            'Pass --percent Score --percent "Expected Rate".',
        ),
        (
            'Give interval=("lower", "upper") or shrunken=True.',
            "Give --interval lower upper or --shrunken.",
        ),
        ('read_table(path, encoding="utf-16-le").', "--encoding utf-16-le."),
        ("Column 'event=1' holds 'link=x'.", "Column 'event=1' holds 'link=x'."),
        ("bs(x, df=4) and reorder=2", "bs(x, df=4) and reorder=2"),
    ],
)
def test_messages_name_flags_and_leave_the_users_words(python, shell):
    assert in_flags(python) == shell


@pytest.mark.parametrize("swallowed", [False, True])
def test_a_request_to_stop_ends_quietly_and_leaves_no_files(tmp_path, swallowed):
    script = f"""
import pathlib, signal
from bayesprov import cli
from bayesprov.cli.folder import results_folder

@cli.app.command()
def stop():
    with results_folder(pathlib.Path("out"), [], overwrite=False) as folder:
        (folder / "rates.csv").touch()
        try:
            signal.raise_signal(signal.SIGTERM)
        except {"KeyboardInterrupt" if swallowed else "()"}:
            raise RuntimeError("no compiled object yet")

cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "stop"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (130, b"")
    assert not list(tmp_path.iterdir())
