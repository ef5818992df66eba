"""Warnings and errors for someone who types flags, and the exit codes."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from bayesprov.cli import flags
from bayesprov.cli.model_flags import CompositeFlags, ProviderFlags, ReadmissionFlags, SharedFlags
from bayesprov.errors import BayesprovError, ConvergenceWarning, DataWarning

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 1, 3, 130  # the parser exits with 2 on a wrong flag

_GROUPS = (
    *(flags.Source, flags.Sampling, flags.Verdicts, flags.Output),
    *(ProviderFlags, CompositeFlags, SharedFlags, ReadmissionFlags),
)
_FLAG_OF = {name: f"--{name.replace('_', '-')}" for g in _GROUPS for name in flags.options_of(g)}
_FLAG_OF |= {"levels": "--level", "na_values": "--na-value", "validation": "--validation"}
del _FLAG_OF["file"]  # which is no flag
_NAME = "|".join(_FLAG_OF)
_ARGUMENT = re.compile(
    r"(?<!\w)'[^']*'"  # a user's own value, which stays as it is
    rf"|`(?P<named>{_NAME})(=True)?`"
    rf"|(?P<call>read_table\(path, )?(?<![-\w])(?P<set>{_NAME})="
    r"""(?P<value>"[^"]*"|'[^']*'|\d+|True|\[[^]]*\]|\([^)]*\))?(?(call)\))"""
)
_PYTHON_ADVICE = {
    " in read_table": "",
    "shrunken=False": "--not-shrunken",
    " (pandas.factorize)": "",
    ", or convert the column with pandas.to_datetime(format=)": "",
    'need pandas.to_datetime(unit="D", origin=)': "must be saved as dates",
    "or a dict of weights by indicator": "or INDICATOR=WEIGHT",
    " Split by patient, with bp.split_patients.": " Use other patients, or --holdout.",
    "Select one, or": "Select one with --where COLUMN=VALUE, or",
    "Keep only the rows of": "Give --where COLUMN=VALUE for each of",
    "Remove those rows.": "Remove those rows, in the file or with --where COLUMN!=VALUE.",
}


def in_flags(message: str) -> str:
    """Respell the Python arguments that a message names: ``missing="drop"`` as `--missing drop`."""

    def respelt(match: re.Match[str]) -> str:
        if not (name := match["named"] or match["set"]):
            return match[0]
        flag, value = _FLAG_OF[name], match["value"] or ""
        parts = re.findall(r""""[^"]*"|'[^']*'|\.\.\.|\d+""", value)
        words = [re.sub(r"""^["'](\w[\w-]*)["']$""", r"\1", part) for part in parts]
        # A list repeats its flag, and a pair follows it.
        between = f" {flag} " if value.startswith("[") else " "
        return f"{flag} {between.join(words)}".rstrip()

    for python, plain in _PYTHON_ADVICE.items():
        message = message.replace(python, plain)
    return _ARGUMENT.sub(respelt, message)


def tell(label: str, message: str) -> None:
    colour = "red" if label == "Error" else "yellow"
    typer.echo(f"{typer.style(f'{label}:', fg=colour, bold=True)} {in_flags(message)}", err=True)


@contextmanager
def plain_messages() -> Iterator[list[str]]:
    """Print each warning once, and end on bad input with one message. Yield the data's warnings."""
    about_data: list[str] = []
    shown: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if (text := str(message)) not in shown:
            shown.add(text)
            tell("Warning", text)
            if issubclass(category, DataWarning):
                about_data.append(text)

    with warnings.catch_warnings():
        warnings.showwarning = show
        warnings.simplefilter("always", DataWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)  # it has the last word instead
        try:
            yield about_data
        except BrokenPipeError:
            raise  # the parser ends quietly when `head` has seen enough
        except (BayesprovError, OSError, MemoryError) as error:
            tell("Error", " ".join([_cause(error), *getattr(error, "__notes__", ())]))
            raise typer.Exit(BAD_INPUT) from None


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {str(error.filename)!r}."
    return str(error)
