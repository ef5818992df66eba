"""The command line. Anything slow to import is imported by the command that needs it."""

from bayesprov.cli.commands import app


def main() -> None:
    app(prog_name="bayesprov")
