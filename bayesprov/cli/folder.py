"""A folder of results, which receives all the files of a run or none."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from secrets import token_hex

from bayesprov.errors import DataError

FIT, REPORT, DEMO_DATA = "fit.nc", "report.html", "data.csv"
_RECORD = ".bayesprov-tables"  # names the tables written here, so that a later run can clear them


@contextmanager
def results_folder(
    out: Path, names: Collection[str], *, overwrite: bool, inputs: Collection[Path] = ()
) -> Iterator[Path]:
    """Yield an empty folder, and move what was written there into `out`.

    A clash with `names`, or a folder that cannot be written, is refused before the work begins.
    """
    if out.exists() and not out.is_dir():
        raise DataError(f"--out names a folder, but {out} is a file.")
    if not overwrite and (earlier := [name for name in names if (out / name).exists()]):
        raise DataError(
            f"{out} holds earlier results ({', '.join(earlier)}). Choose another --out, or "
            "replace them with --overwrite."
        )
    new_folders = list(takewhile(lambda folder: not folder.exists(), [out, *out.parents]))
    staging = out / f".partial-{token_hex(4)}"
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise DataError(f"Nothing can be written to {out}: {error.strerror}.") from error
    try:
        yield staging
        _publish(staging, out, overwrite, {path.resolve() for path in inputs})
    except Exception as error:
        if (staging / FIT).exists():  # it may have taken hours, and only the report failed
            kept = (staging / FIT).rename(out / f"unreported-{token_hex(4)}.nc")
            error.add_note(f"The fit is kept for `bayesprov report` as {kept}.")
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for folder in new_folders:
            with suppress(OSError):  # only an empty one goes
                folder.rmdir()


def tables_in(out: Path) -> list[str]:
    """Name the tables that the last run wrote here."""
    record = out / _RECORD
    return record.read_text("utf-8").splitlines() if record.is_file() else []


def _publish(staging: Path, out: Path, overwrite: bool, inputs: set[Path]) -> None:
    names = sorted(path.name for path in staging.iterdir())

    def replaceable(path: Path) -> bool:
        return overwrite and not path.is_dir() and path.resolve() not in inputs

    if taken := [name for name in names if (out / name).exists() and not replaceable(out / name)]:
        aside = staging.rename(out / staging.name.replace(".partial", "results"))
        raise DataError(
            f"{out / taken[0]} is in the way and was left as it is. The results are in {aside}."
        )
    # An earlier table that this run does not write would pass for one of its results.
    earlier = tables_in(out)
    for table in list(out.glob("*.csv")):
        if table.name in earlier and replaceable(table):
            table.unlink()
    tables = [name for name in names if name.endswith(".csv") and name != DEMO_DATA]
    (out / _RECORD).write_text("".join(f"{name}\n" for name in tables), "utf-8")
    for name in names:
        (staging / name).replace(out / name)
