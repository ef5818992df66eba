"""Named arrays that kernels receive through one pointer.

numba passes a named tuple as every word of every array in it, which for a chain's state is hundreds
of arguments a call. That is slow to compile and slow to run. A bundle is a table of addresses and
shapes, written once, from which a kernel reads only the fields that it uses.
"""

import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

from bayesprov.arrays import Floats

_WORD = ir.IntType(64)
_CACHE_LINE = 64  # bytes


@dataclass(frozen=True, eq=False)
class Bundle:
    """The base of frozen dataclasses of C-ordered arrays, records, numbers and other bundles."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy the fields alone, since a copy's arrays have other addresses."""
        return type(self), tuple(self._fields.values())

    @property
    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _numba_type_(self) -> "_BundleType":
        members, start = {}, 0
        for name, value in self._fields.items():
            members[name] = (start, numba.typeof(value))
            start += len(_words(value))
        return _BundleType(type(self).__name__, members)

    @cached_property
    def _table(self) -> Any:
        return np.array([word for value in self._fields.values() for word in _words(value)])

    @cached_property
    def _address(self) -> int:
        return self._table.ctypes.data


def aligned_zeros(shape: int | tuple[int, ...]) -> Floats:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    padded = np.zeros(size + _CACHE_LINE // 8)
    start = -padded.ctypes.data % _CACHE_LINE // 8
    return padded[start : start + size].reshape(shape)


def _words(value: Any) -> list[int]:
    """Return a field's entries in the table."""
    if isinstance(value, Bundle):
        return [value._address]
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("A bundle's arrays must be contiguous, in C order.")
        return [value.ctypes.data, *value.shape]
    if isinstance(value, np.void):
        return [np.frombuffer(value.data, np.uint8).ctypes.data]
    return [
        int(np.float64(value).view(np.int64)) if isinstance(value, float) else value.__index__()
    ]


class _BundleType(types.Type):
    def __init__(self, name: str, members: dict[str, tuple[int, types.Type]]) -> None:
        self.members = members  # where each field's words start, and its type
        self.description = repr(members)
        super().__init__(f"{name}{zlib.crc32(self.description.encode()):x}")

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.description


extending.register_model(_BundleType)(extending.models.OpaqueModel)


@extending.unbox(_BundleType)
def _unbox(_: _BundleType, bundle: Any, c: Any) -> extending.NativeValue:
    address = c.pyapi.object_getattr_string(bundle, "_address")
    failed = cgutils.is_null(c.builder, address)
    table = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return extending.NativeValue(table, is_error=failed)


@extending.infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _BundleType

    def generic_resolve(self, bundle: _BundleType, name: str) -> types.Type | None:
        return bundle.members[name][1] if name in bundle.members else None


@extending.lower_getattr_generic(_BundleType)
def _read_field(context: Any, builder: Any, bundle: _BundleType, table: Any, name: str) -> Any:
    start, kind = bundle.members[name]

    words = builder.bitcast(table, _WORD.as_pointer())

    def word(at: int) -> Any:
        value = builder.load(builder.gep(words, [_WORD(start + at)]))
        # The table never changes, so a loop need not read it again after each store.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, types.Float):
        return builder.bitcast(word(0), ir.DoubleType())
    if isinstance(kind, types.Integer | types.Boolean):
        return context.cast(builder, word(0), types.int64, kind)
    if not isinstance(kind, types.Array):
        return builder.inttoptr(word(0), context.get_value_type(kind))
    # Filling the array's fields one by one compiles faster than numba's `populate_array`.
    array, place = (
        context.get_constant_null(kind),
        context.data_model_manager[kind].get_field_position,
    )
    itemsize = stride = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    size = _WORD(1)
    for axis in reversed(range(kind.ndim)):
        length = word(1 + axis)
        array = builder.insert_value(array, length, [place("shape"), axis])
        array = builder.insert_value(array, stride, [place("strides"), axis])
        size, stride = builder.mul(size, length), builder.mul(stride, length)
    data = builder.inttoptr(word(0), array.type.elements[place("data")])
    for field, value in (("nitems", size), ("itemsize", itemsize), ("data", data)):
        array = builder.insert_value(array, value, place(field))
    return array
