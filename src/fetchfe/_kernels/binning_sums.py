"""Per-bin sums kept four at a time, so that one SIMD addition updates a histogram bin.

Numba does not merge neighbouring scalar additions by itself, hence these two intrinsics. Both
take a C-contiguous float32 array and a flat offset into it, and check no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 4

_TUPLE = types.UniTuple(types.float32, LANES)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# Callers do not pass the typing context, which Numba's own annotation asks of them.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@_intrinsic
def load_lanes(_typing: Any, array: Any, offset: Any) -> Any:
    """Return `array.flat[offset : offset + LANES]` as a tuple."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, *arguments)
        return _to_tuple(context, builder, builder.load(address, align=4, typ=_VECTOR))

    return _TUPLE(array, types.intp), generate


@_intrinsic
def add_lanes(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Do `array.flat[offset : offset + LANES] += lanes`, and return the sums as a tuple."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, *arguments[:2])
        stored = builder.load(address, align=4, typ=_VECTOR)
        sums = builder.fadd(stored, _to_vector(builder, arguments[2]))
        builder.store(sums, address, align=4)
        return _to_tuple(context, builder, sums)

    return _TUPLE(array, types.intp, _TUPLE), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    if array_type.dtype != types.float32 or array_type.layout != "C":
        raise TypeError(f"Lanes need a C-contiguous float32 array, not {array_type}.")
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _to_tuple(context: Any, builder: Any, vector: Any) -> Any:
    values = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(LANES)]
    return context.make_tuple(builder, _TUPLE, values)


def _to_vector(builder: Any, values: Any) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane in range(LANES):
        value = builder.extract_value(values, lane)
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector
