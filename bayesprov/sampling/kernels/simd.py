"""Arithmetic on sixteen numbers at once, one for each of sixteen units.

The last axis of an array holds these lanes. In Python they are a short array. In a kernel they are
one vector that stays in registers, so small-matrix algebra is fast for any number of strata.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global

from bayesprov.arrays import Floats

LANES = 16
type Lanes = Floats


def get(array: Floats, *index: int) -> Lanes:
    """Read the lanes at an index on every other axis, or at one flat index. None is negative."""
    return _view(array, index).copy()


def put(array: Floats, *index_and_lanes: Any) -> None:
    _view(array, index_and_lanes[:-1])[:] = index_and_lanes[-1]


def _view(array: Floats, index: tuple[int, ...]) -> Floats:
    return array.reshape(-1)[index[0] * LANES :][:LANES] if len(index) == 1 else array[index]


def splat(number: float) -> Lanes:
    return np.full(LANES, number)


def square_root(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def across(lanes: Lanes) -> float:
    """Return the sum of the lanes."""
    return float(lanes.sum())


class _LanesType(types.Type):
    pass


_TYPE, _VECTOR = _LanesType("lanes"), ir.VectorType(ir.DoubleType(), LANES)


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def _compiles(function: Any, result: types.Type, *arguments: Any) -> Callable[[Any], Any]:
    """Declare a function's result for such arguments, and register what it compiles to."""
    first_kinds = [kind for kind in arguments if not isinstance(kind, types.VarArg)]

    @infer_global(function)
    class Signature(AbstractTemplate):
        def generic(self, given: Any, _: Any) -> Any:
            fits = all(map(isinstance, given, first_kinds))
            return result(*map(types.unliteral, given)) if fits else None

    return extending.lower_builtin(function, *arguments)


def _place(context: Any, builder: Any, kind: types.Array, array: Any, index: Any) -> Any:
    if kind.layout != "C" or len(index) not in (1, kind.ndim - 1):
        raise TypeError("Lanes are read from a contiguous array, at an index on every other axis.")
    field, at = context.data_model_manager[kind].get_field_position, index[0]
    for axis in range(1, len(index)):
        length = builder.extract_value(array, [field("shape"), axis])
        at = builder.add(builder.mul(at, length), index[axis])
    data = builder.extract_value(array, field("data"))
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [at])


def _in_every_lane(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


def _intrinsic(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, values)


@_compiles(get, _TYPE, types.Array, types.VarArg(types.Any))
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_place(context, builder, signature.args[0], values[0], values[1:]), align=8)


@_compiles(put, types.none, types.Array, types.VarArg(types.Any))
def _put(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place = _place(context, builder, signature.args[0], values[0], values[1:-1])
    builder.store(_in_every_lane(builder, values[-1]), place, align=8)
    return context.get_dummy_value()


@_compiles(splat, _TYPE, types.Float)
def _splat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _in_every_lane(builder, values[0])


@_compiles(square_root, _TYPE, _LanesType)
def _square_root(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _intrinsic(builder, "sqrt", _VECTOR, values[0])


@_compiles(across, types.float64, _LanesType)
def _across(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _intrinsic(builder, "vector.reduce.fadd", ir.DoubleType(), ir.DoubleType()(0), values[0])


def _compile_operator(instruction: str, *functions: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*(_in_every_lane(builder, each) for each in values))

    for function in functions:
        _compiles(function, _TYPE, _LanesType, _LanesType)(emit)
        _compiles(function, _TYPE, types.Float, _LanesType)(emit)


_compile_operator("fadd", operator.add, operator.iadd)
_compile_operator("fsub", operator.sub, operator.isub)
_compile_operator("fmul", operator.mul)
_compile_operator("fdiv", operator.truediv)
