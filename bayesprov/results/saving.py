"""A fit as one netCDF file: its groups of draws, and `About` as JSON in an attribute."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from bayesprov import __version__
from bayesprov.errors import DataError
from bayesprov.results.about import About
from bayesprov.results.migration import check_ids_of_format_1, facts_of_format_1

FORMAT = 2
_FORMAT_KEY, _VERSION_KEY = "bayesprov_format", "bayesprov_version"
_ABOUT_KEY, _DIGEST_KEY = "bayesprov_about", "bayesprov_digest"
_CHUNK_VALUES = 250_000
_FILTERS: dict[str, Any] = {"fletcher32": True, "shuffle": True, "zlib": True, "complevel": 1}


def write_fit(
    file: Path, groups: dict[str, xr.Dataset], about: About, attributes: Mapping[Any, Any]
) -> None:
    groups = {name: _writable(group) for name, group in groups.items()}
    known = about.to_json()
    if groups["population"].sizes["draw"] == groups["posterior"].sizes["draw"]:
        # Unthinned, the posterior holds all of these draws too, so their names are enough.
        known["population"] = list(groups.pop("population").data_vars)
    tree, facts = xr.DataTree.from_dict(groups), json.dumps(known, default=_plain)
    tree.attrs = {
        _FORMAT_KEY: FORMAT,
        _VERSION_KEY: attributes.get(_VERSION_KEY, __version__),
        _ABOUT_KEY: facts,
    }
    encoding = {f"/{name}": _checksummed(group) for name, group in groups.items()}
    # HDF5 crashes the process when a write fails, so Python writes the finished bytes.
    content = io.BytesIO()
    tree.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    # The digest is of the text as it reads back, which netCDF may have changed in type.
    with xr.open_datatree(content, engine="h5netcdf") as written:
        digest = _digest(facts, written)
    with h5py.File(content, "r+") as opened:
        opened.attrs[_DIGEST_KEY] = digest
    file.write_bytes(content.getbuffer())


def read_fit(file: Path) -> tuple[xr.DataTree, About]:
    """Return a file's groups and facts, as today's format has them."""
    attributes = _attributes(file)
    facts, is_first = json.loads(attributes[_ABOUT_KEY]), attributes[_FORMAT_KEY] == 1
    population = facts.pop("population", None)
    about = About.from_json(facts_of_format_1(facts) if is_first else facts)
    tree = xr.load_datatree(file, engine="h5netcdf")
    if is_first:
        check_ids_of_format_1(tree, about.levels)
    elif attributes[_DIGEST_KEY] != _digest(attributes[_ABOUT_KEY], tree):
        raise ValueError("its ids, labels or facts are not those that were saved")
    if population:
        tree["population"] = tree["posterior"].to_dataset()[population]
    tree.attrs = {_VERSION_KEY: attributes[_VERSION_KEY]}
    return tree, about


def _attributes(file: Path) -> dict[str, Any]:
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
    return attributes


def _writable(group: xr.Dataset) -> xr.Dataset:
    """netCDF has no extra coordinate with a space in its name, so such ids become variables."""
    spaced = [c for c in group.coords if c not in group.dims and len(str(c).split()) > 1]
    return group.reset_coords(spaced).drop_encoding()


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)


def _digest(facts: str, tree: xr.DataTree) -> str:
    """Cover all that HDF5's own checksums do not: the facts, the names and every text."""
    texts = {
        f"{path}/{name}": variable.to_numpy().tolist() if variable.dtype.kind in "OUT" else None
        for path, group in tree.children.items()
        for name, variable in group.variables.items()
    }
    return hashlib.sha256(json.dumps([facts, texts], sort_keys=True).encode()).hexdigest()


def _checksummed(group: xr.Dataset) -> dict[str, dict[str, Any]]:
    """Compress each array of numbers, with a checksum so that damage cannot change a result."""
    return {
        str(name): _FILTERS | {"chunksizes": _chunk(variable.shape)}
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
