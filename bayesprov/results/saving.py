"""A fit as one netCDF file: its groups of draws, and `About` as JSON in an attribute."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from bayesprov import __version__
from bayesprov.errors import DataError
from bayesprov.files import atomic_path
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.results.about import About
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.fit import Fit
from bayesprov.results.posterior import restore_layout
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.provider.kept_draws import DRAWS_GROUP
from bayesprov.sampling.convergence import Diagnosis

FORMAT = 1

_FORMAT_KEY, _VERSION_KEY, _ABOUT_KEY = "bayesprov_format", "bayesprov_version", "bayesprov_about"
_DRAWS = ("posterior", "population")
# Only these groups are written. PyMC's functions can add others that have a value per patient.
_KINDS: dict[str, tuple[type[Fit], tuple[str, ...]]] = {
    "ProviderModel": (ProviderFit, (*_DRAWS, "providers", DRAWS_GROUP)),
    "CompositeModel": (CompositeFit, (*_DRAWS, "providers", "counts")),
    "ReadmissionModel": (ReadmissionFit, _DRAWS),
}
_CHUNK_VALUES = 250_000
_DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError)


def save(fit: Fit, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    with atomic_path(path, overwrite=overwrite) as temporary:
        wanted = (*_KINDS[fit.about.model][1], "sample_stats")
        groups = {name: fit.idata[name].to_dataset() for name in wanted if name in fit.idata}
        if isinstance(fit, ProviderFit):
            groups[DRAWS_GROUP] = fit.provider_draws()
        groups = {name: _writable(group) for name, group in groups.items()}
        tree = xr.DataTree.from_dict(groups)
        tree.attrs = {
            _FORMAT_KEY: FORMAT,
            _VERSION_KEY: fit.idata.attrs.get(_VERSION_KEY, __version__),
            _ABOUT_KEY: json.dumps(asdict(fit.about), default=_plain),
        }
        encoding = {f"/{name}": _checksummed(group) for name, group in groups.items()}
        tree.to_netcdf(temporary, engine="h5netcdf", encoding=encoding)


def load(path: str | PathLike[str]) -> Any:
    """Read a fit that `fit.save` or the command line wrote.

    Nothing in the file is run as code, and the file is closed again.

    Returns
    -------
    ProviderFit, CompositeFit or ReadmissionFit
        Its tables and predictions are those of the fit that was saved. It has no `model`, so calls
        that need the patients' rows take them as ``data=``.

    Raises
    ------
    DataError
        If the file is not a saved fit, is damaged, or comes from a newer bayesprov.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        hint = f" Name the fit in it, such as {file / 'fit.nc'}." if file.is_dir() else ""
        raise DataError(f"There is no file {str(path)!r}.{hint}")
    try:
        about = _read_about(file)
        fit_class, needed = _KINDS[about.model]
        idata = xr.load_datatree(file, engine="h5netcdf")
        if absent := [name for name in needed if name not in idata.children]:
            raise ValueError(f"it has no group {absent[0]!r}")
    except (DataError, PermissionError):
        raise
    except _DAMAGE as error:
        raise DataError(
            f"{file.name} is damaged or incomplete. Copy it again, or fit the model again. "
            f"({type(error).__name__}: {error})"
        ) from error
    del idata.attrs[_ABOUT_KEY], idata.attrs[_FORMAT_KEY]
    restore_layout(idata.children["posterior"])
    return fit_class(idata, about)


def _read_about(file: Path) -> About:
    """Check what the file is, before any of its arrays are read."""
    attributes = {}
    if h5py.is_hdf5(file):
        with h5py.File(file) as opened:
            attributes = dict(opened.attrs)
    if _FORMAT_KEY not in attributes:
        raise DataError(
            f"{file.name} is not a fit saved by bayesprov. Those are written by fit.save(), and as "
            "fit.nc by the command line."
        )
    if (found := np.asarray(attributes[_FORMAT_KEY]).item()) > FORMAT:
        raise DataError(
            f"{file.name} has format {found}, and bayesprov {__version__} reads format {FORMAT}. "
            f"Upgrade to bayesprov {attributes.get(_VERSION_KEY, 'of a later version')}."
        )
    fields = json.loads(attributes[_ABOUT_KEY])
    fields |= {name: tuple(fields[name]) for name in ("notes", "fixed", "higher_is_better")}
    return About(**fields | {"diagnosis": Diagnosis(**fields["diagnosis"])})


def _writable(group: xr.Dataset) -> xr.Dataset:
    """netCDF has no extra coordinate with a space in its name, so such ids become variables."""
    spaced = [c for c in group.coords if c not in group.dims and len(str(c).split()) > 1]
    return group.reset_coords(spaced).drop_encoding()


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)


def _checksummed(group: xr.Dataset) -> dict[str, dict[str, Any]]:
    """Give every array of numbers a checksum, so that a damaged file cannot change a result."""
    return {
        str(name): {"fletcher32": True, "chunksizes": _chunk(variable.shape)}
        for name, variable in group.variables.items()
        if variable.dtype.kind in "biuf" and variable.ndim and variable.size
    }


def _chunk(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a block that is contiguous in memory, and so quick to write."""
    sizes, room = [], _CHUNK_VALUES
    for length in reversed(shape):
        pieces = -(-length // room)
        sizes.append(-(-length // pieces))
        room = max(room // length, 1)
    return tuple(reversed(sizes))
