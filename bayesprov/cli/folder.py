"""A folder of results, which receives all the files of a run or none."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from secrets import token_hex

from bayesprov.errors import DataError

FIT, REPORT, WORKBOOK, DEMO_DATA = "fit.nc", "report.html", "tables.xlsx", "data.csv"
SHEET = "sheet-{}.html"
_RECORD = ".bayesprov-tables"  # names the tables written here, so that a later run can clear them


def fit_beside(out: Path) -> Path:
    """Return where the fit of a folder that hides small counts is kept, since it holds them all."""
    out = out if out.name not in ("", "..") else out.resolve()
    return out.parent / f"{out.name}.{FIT}"


def fit_and_folder(path: Path) -> tuple[Path, Path]:
    """Return the saved fit and the folder of its results, given either."""
    if path.is_dir():
        beside = not (path / FIT).exists() and fit_beside(path).exists()
        return fit_beside(path) if beside else path / FIT, path
    folder = path.name.removesuffix(f".{FIT}")
    return path, path.parent if folder == path.name else path.parent / folder


def tables_in(out: Path) -> list[str]:
    """Name the tables that the last run wrote here."""
    record = out / _RECORD
    return record.read_text("utf-8").splitlines() if record.is_file() else []


@contextmanager
def results_folder(
    out: Path,
    names: Collection[str],
    *,
    overwrite: bool,
    inputs: Collection[Path] = (),
    hiding: bool = False,
) -> Iterator[Path]:
    """Yield an empty folder, and move what was written there into `out`.

    A clash with `names`, or a folder that cannot be written, is refused before the work begins.
    If the results are `hiding` small counts, the fit goes beside `out`.
    """
    if out.exists() and not out.is_dir():
        raise DataError(f"--out names a folder, but {out} is a file.")
    fit = fit_beside(out) if hiding else out / FIT
    wanted = {out / name for name in names} | ({fit} if FIT in names else set())
    if not overwrite and (earlier := sorted(path.name for path in wanted if path.exists())):
        raise DataError(
            f"{out} has earlier results ({', '.join(earlier)}). Choose another --out, or "
            "replace them with --overwrite."
        )
    new_folders = list(takewhile(lambda folder: not folder.exists(), [out, *out.parents]))
    staging = out / f".partial-{token_hex(4)}"
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise DataError(f"Nothing can be written to {out}: {error.strerror}.") from error
    try:
        if FIT in names and not os.access(fit.parent, os.W_OK):
            raise DataError(f"The fit cannot be written to {fit}. Choose another --out.")
        yield staging
        try:
            _publish(staging, out, fit, overwrite, {path.resolve() for path in inputs})
        except (DataError, OSError) as error:
            aside = fit.parent / staging.name.replace(".partial", "results")
            error.add_note(f"Nothing was replaced. The new results are in {aside}.")
            shutil.move(staging, aside)
            raise
    except Exception as error:
        if (staging / FIT).exists():  # it may have taken hours, and only the report failed
            kept = shutil.move(staging / FIT, fit.with_name(f"unreported-{token_hex(4)}.nc"))
            error.add_note(f"The fit is kept for `bayesprov report` as {kept}.")
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for folder in new_folders:
            with suppress(OSError):  # only an empty one goes
                folder.rmdir()


def _publish(staging: Path, out: Path, fit: Path, overwrite: bool, inputs: set[Path]) -> None:
    def replaceable(path: Path) -> bool:
        return overwrite and not path.is_dir() and path.resolve() not in inputs

    new = {path: fit if path.name == FIT else out / path.name for path in sorted(staging.iterdir())}
    for target in new.values():
        if target.exists() and not replaceable(target):
            raise DataError(f"{target} is in the way.")
    # An earlier file that this run does not write would pass for one of its results.
    stale = [table for table in out.glob("*.csv") if table.name in tables_in(out)]
    stale += [out / FIT] * (fit in new.values())
    if fit in new.values() or fit.parent != out:  # another fit's sheets, or ones that hide less
        stale += out.glob(SHEET.format("*"))
    tables = [path.name for path in new if path.suffix == ".csv" and path.name != DEMO_DATA]
    (staging / _RECORD).write_text("".join(f"{name}\n" for name in tables), "utf-8")
    new[staging / _RECORD] = out / _RECORD
    _swap({*new.values(), *filter(replaceable, stale)}, new, out / f".earlier-{token_hex(4)}")


def _swap(old: set[Path], new: dict[Path, Path], spare: Path) -> None:
    """Move the old files out and the new ones in. If one will not move, put all of them back.

    Windows refuses to move a file that Excel has open.
    """
    spare.mkdir()
    moves = [(path, spare / path.name) for path in sorted(old) if path.exists()]
    done = []
    try:
        for source, target in [*moves, *new.items()]:
            _move(source, target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            _move(target, source)
        shutil.rmtree(spare)  # not reached while it holds the only copy of anything
        raise
    shutil.rmtree(spare, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    if source.stat().st_dev == target.parent.stat().st_dev:
        source.replace(target)
    else:  # the folder is a mounted disk, and the fit goes beside it
        shutil.move(source, target)
