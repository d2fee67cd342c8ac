"""Eight numbers in one SIMD register, as a type for compiled code.

Numba vectorises long loops only, and a tree's loops are mostly a few steps long. `Lanes` values
are plain LLVM vectors, which every processor that Numba supports can run. Operators act lane by
lane and keep the type of their left side; a scalar on the right is copied to every lane.

Indices are flat positions in C-contiguous arrays, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from fetchfe._kernels.caching import cached

WIDTH = 8
_CACHE_LINE = 64

# Kernels are inlined into each other: passing a dozen arrays would cost more than a small node
# does. Numba's cache watches a function's own file only, so delete `__pycache__` after editing a
# callee.
KERNEL_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "forceinline": True}
kernel = cached(**KERNEL_OPTIONS)
# For functions that only kernels call. They compile sooner, as they need no wrapper for Python.
# A call from Python runs them uncompiled.
inner_kernel = extending.register_jitable(**KERNEL_OPTIONS)

# Numba's annotations expect callers to pass the typing context, which Numba supplies itself.
intrinsic: Any = extending.intrinsic


def aligned_zeros(shape: int | tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """Start on a cache line, as lanes that straddle two take twice as long to load and store."""
    length = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    spare = np.zeros(length + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + length].view(dtype).reshape(shape)


class Lanes(types.Type):
    """The Numba type of `WIDTH` numbers of one dtype."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _broadcast(context: Any, builder: Any, value: Any, source: types.Type, lanes: Lanes) -> Any:
    if isinstance(source, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), None)
    scalar = context.cast(builder, value, source, lanes.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: ir.Type) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _define(function: Callable[..., Any], emit: Callable[..., Any], mask: bool = False) -> None:
    """Give a binary function its lane-wise meaning; `emit(builder, a, b)` writes the code."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        def result(a: Any, b: Any) -> Lanes | None:
            if isinstance(a, Lanes) and (b == a or isinstance(b, types.Number)):
                return Lanes(types.boolean) if mask else a
            return None

        return result

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        right = _broadcast(context, builder, args[1], signature.args[1], signature.args[0])
        return emit(builder, args[0], right)


def _by_dtype(integer: str, real: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, integer if isinstance(a.type.element, ir.IntType) else real)(a, b)

    return emit


def _greater(builder: Any, a: Any, b: Any) -> Any:
    whole = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if whole else builder.fcmp_ordered)(">", a, b)


_define(operator.add, _by_dtype("add", "fadd"))
_define(operator.iadd, _by_dtype("add", "fadd"))
_define(operator.sub, _by_dtype("sub", "fsub"))
_define(operator.mul, _by_dtype("mul", "fmul"))
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(operator.eq, lambda builder, a, b: builder.icmp_signed("==", a, b), mask=True)
_define(operator.le, lambda builder, a, b: builder.icmp_signed("<=", a, b), mask=True)
_define(operator.gt, _greater, mask=True)


@intrinsic
def keep_loops_rolled(typing: Any) -> Any:
    """Compile the calling function for size, so that LLVM unrolls none of its loops.

    An unrolled loop ends in several branches on its length, and in a tree no length repeats.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), emit


@intrinsic
def borrowed(typing: Any, arrays: Any) -> Any:
    """Return an array, or nested tuples of them, as views that own no memory.

    Numba counts references to an array's owner, atomically, at every slice and call. Without an
    owner the counting compiles away. Borrow only arguments, which the caller keeps alive.
    """

    def disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            owner = context.data_model_manager[kind].get_field_position("meminfo")
            return builder.insert_value(value, value.type.elements[owner](None), owner)
        members: Any = kind if isinstance(kind, types.BaseTuple) else ()
        for place, member in enumerate(members):
            part = disown(context, builder, member, builder.extract_value(value, place))
            value = builder.insert_value(value, part, place)
        return value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return disown(context, builder, arrays, args[0])

    return arrays(arrays), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Copy a scalar to every lane."""
    lanes = Lanes(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, lanes)

    return lanes(value), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read `array.flat[index : index + WIDTH]`."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return lanes(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes, or a scalar, to `array.flat[index : index + WIDTH]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _broadcast(context, builder, args[2], value, Lanes(array.dtype))
        builder.store(vector, _address(context, builder, signature, args, vector.type), align=1)

    return types.void(array, index, value), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0], args[1], _broadcast(context, builder, args[2], other, chosen)
        )

    return chosen(mask, chosen, other), emit


@intrinsic
def pick(typing: Any, table: Any, places: Any) -> Any:
    """Give each lane the entry of `table` at its place, modulo `WIDTH`. This is one shuffle."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picked, wrapped = args[0], builder.and_(args[1], args[1].type([WIDTH - 1] * WIDTH))
        for lane in map(ir.IntType(32), range(WIDTH)):
            entry = builder.extract_element(args[0], builder.extract_element(wrapped, lane))
            picked = builder.insert_element(picked, entry, lane)
        return picked

    return table(table, places), emit


@intrinsic
def to_int32(typing: Any, lanes: Any) -> Any:
    """Widen unsigned integers, or keep the low half of 64-bit ones."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        resize = builder.zext if lanes.dtype.bitwidth < 32 else builder.trunc
        return resize(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.int32)(lanes), emit


@intrinsic
def to_float32(typing: Any, lanes: Any) -> Any:
    """Convert signed integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(lanes), emit


@intrinsic
def float_bits(typing: Any, lanes: Any) -> Any:
    """View float32 lanes as int32, which keeps the order of numbers that are not negative."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.int32)(lanes), emit


@intrinsic
def lane_sum(typing: Any, lanes: Any) -> Any:
    """Add up the lanes, pairwise."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, add = args[0], _by_dtype("add", "fadd")
        while (half := vector.type.count // 2) > 0:
            indices = ir.VectorType(ir.IntType(32), half)
            low = builder.shuffle_vector(vector, vector, indices(list(range(half))))
            high = builder.shuffle_vector(vector, vector, indices(list(range(half, 2 * half))))
            vector = add(builder, low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), emit


@intrinsic
def take_flags(typing: Any, flags: Any, index: Any) -> Any:
    """Clear the 64 bytes from `flags[index]`; bit i of the result says whether byte i was set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = ir.VectorType(ir.IntType(8), 64)(None)
        address = _address(context, builder, signature, args, zeros.type)
        is_set = builder.icmp_unsigned("!=", builder.load(address, align=1), zeros)
        builder.store(zeros, address, align=1)
        return builder.bitcast(is_set, ir.IntType(64))

    return types.int64(flags, index), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit of an integer that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return bits(bits), emit
