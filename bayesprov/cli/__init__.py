"""The command line. Anything slow to import is imported by the command that needs it."""

import io
import signal
import sys

from bayesprov.cli.commands import app
from bayesprov.cli.terminal import INTERRUPTED


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe's encoding may lack a label's letters
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # A scheduler's request to stop unwinds as Ctrl-C does, and so leaves no partial files.
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        app(prog_name="bayesprov")
    except Exception:
        if received:  # numba's compiler can swallow the interrupt, and then fail for want of it
            sys.exit(INTERRUPTED)
        raise
