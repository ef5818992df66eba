"""Open a saved fit of any kind."""

from os import PathLike
from pathlib import Path
from typing import Any

from bayesprov.errors import DataError
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.fit import Fit
from bayesprov.results.posterior import restore_layout
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.saving import read_fit

_KINDS: dict[str, tuple[type[Fit], tuple[str, ...]]] = {
    "ProviderModel": (ProviderFit, ("providers", "provider_draws")),
    "CompositeModel": (CompositeFit, ("providers", "counts")),
    "ReadmissionModel": (ReadmissionFit, ()),
}
_DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError)


def load(path: str | PathLike[str]) -> Any:
    """Read a fit that `fit.save` or the command line wrote, in this release or an earlier one.

    Nothing in the file is run as code, and the file is closed again.

    Parameters
    ----------
    path
        The netCDF file.

    Returns
    -------
    ProviderFit, CompositeFit or ReadmissionFit
        Its tables and predictions are those of the fit that was saved. It has no `model`, so calls
        that need the patients' rows take them as ``data=``.

    Raises
    ------
    DataError
        If the file is not a saved fit, is damaged, or comes from a newer bayesprov.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> fit = model.fit(seed=1)
    >>> fit.save("surgical.nc")
    >>> bp.load("surgical.nc").rates().equals(fit.rates())
    True
    """
    file = Path(path).expanduser()
    if not file.is_file():
        hint = f" Name the fit in it, such as {file / 'fit.nc'}." if file.is_dir() else ""
        raise DataError(f"There is no file {str(path)!r}.{hint}")
    try:
        idata, about = read_fit(file)
        fit_class, needed = _KINDS[about.model]
        if absent := [g for g in ("posterior", "population", *needed) if g not in idata.children]:
            raise ValueError(f"it has no group {absent[0]!r}")
    except (DataError, PermissionError):
        raise
    except _DAMAGE as error:
        raise DataError(
            f"{file.name} is damaged or incomplete. Copy it again, or fit the model again. "
            f"({type(error).__name__}: {error})"
        ) from error
    restore_layout(idata.children["posterior"])
    return fit_class(idata, about)
