import shlex

import pytest
from typer.testing import CliRunner

from bayesprov.cli.commands import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check any exit code that is given."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    def invoke(line, code=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    return invoke
