"""The command line. Anything slow to import is imported by the command that needs it."""

import io
import signal
import sys

from bayesprov.cli.commands import app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe's encoding may lack a label's letters
    # A scheduler's request to stop unwinds as Ctrl-C does, and so leaves no partial files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="bayesprov")
