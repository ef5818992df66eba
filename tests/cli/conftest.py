import shlex

import pytest
from typer.testing import CliRunner

from bayesprov.cli.commands import app
from bayesprov.reporting.html.page import Picture


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check any exit code that is given."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    # Drawing is much of a small report's time, and the browser's tests cover it.
    monkeypatch.setattr(Picture, "of", lambda _, caption, *__, **___: Picture("", 0, caption))

    def invoke(line, code=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    return invoke
