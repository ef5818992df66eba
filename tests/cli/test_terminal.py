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
        ("or pass `overwrite=True`.", "or pass --overwrite."),
        ("A patient's risk. Prefer method='all'.", "A patient's risk. Prefer --method all."),
        ("Column 'event=1' holds 'link=x'.", "Column 'event=1' holds 'link=x'."),
        ("bs(x, df=4) and reorder=2", "bs(x, df=4) and reorder=2"),
    ],
)
def test_messages_name_flags_and_leave_the_users_words(python, shell):
    assert in_flags(python) == shell
