"""A few numbers in one SIMD register, as a type for compiled code.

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
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 8
QUAD = 4  # the lanes of a histogram's bin
_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """Start on a cache line, as lanes that straddle two take twice as long to load and store."""
    length = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(length + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + length].view(dtype).reshape(shape)


class Lanes(types.Type):
    """The Numba type of `width` numbers of one dtype."""

    def __init__(self, dtype: types.Type, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _broadcast(context: Any, builder: Any, value: Any, source: types.Type, lanes: Lanes) -> Any:
    if isinstance(source, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), None)
    scalar = context.cast(builder, value, source, lanes.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes.width)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: ir.Type) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _define(function: Callable[..., Any], integer: str, real: str = "", *relation: str) -> None:
    """Give an operator its LLVM instructions, for lanes of integers and of floats."""

    def result(a: Any, b: Any) -> Lanes | None:
        if isinstance(a, Lanes) and (b == a or isinstance(b, types.Number)):
            return Lanes(types.boolean) if relation else a
        return None

    type_callable(function)(lambda _: result)

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        instruction = getattr(builder, integer if isinstance(lanes.dtype, types.Integer) else real)
        return instruction(*relation, args[0], _broadcast(context, builder, args[1], other, lanes))


_define(operator.add, "add", "fadd")
_define(operator.iadd, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.rshift, "ashr")
_define(operator.le, "icmp_signed", "fcmp_ordered", "<=")
_define(operator.gt, "icmp_signed", "fcmp_ordered", ">")


def _intrinsic(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Declare a function for compiled code, whose body writes its LLVM instructions.

    `result` has the parameters that callers pass, and maps their types to the result's.
    """

    def declare(emit: Callable[..., Any]) -> Any:
        type_callable(emit)(lambda _: result)
        return lower_builtin(emit, types.VarArg(types.Any))(emit)

    return declare


@_intrinsic(lambda: types.void)
def keep_loops_rolled(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Compile the calling function for size, so that LLVM unrolls none of its loops.

    An unrolled loop ends in several branches on its length, and in a tree no length repeats.
    """
    builder.function.attributes.add("optsize")


@_intrinsic(lambda arrays: arrays)
def borrowed(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return an array, or nested tuples of them, as views that own no memory.

    Numba counts references to an array's owner, atomically, at every slice and call. Without an
    owner the counting compiles away. Borrow only arguments, which the caller keeps alive.
    """

    def disown(kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            owner = context.data_model_manager[kind].get_field_position("meminfo")
            return builder.insert_value(value, value.type.elements[owner](None), owner)
        members: Any = kind if isinstance(kind, types.BaseTuple) else ()
        for place, member in enumerate(members):
            part = disown(member, builder.extract_value(value, place))
            value = builder.insert_value(value, part, place)
        return value

    return disown(signature.args[0], args[0])


@_intrinsic(lambda value: Lanes(value))
def splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Copy a scalar to every lane."""
    return _broadcast(context, builder, args[0], signature.args[0], signature.return_type)


@_intrinsic(lambda array, index: Lanes(array.dtype))
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Read `array.flat[index : index + WIDTH]`."""
    vector = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, args, vector), align=1)


@_intrinsic(lambda array, index: Lanes(array.dtype, QUAD))
def load_quad(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Read `array.flat[index : index + QUAD]`."""
    return load(context, builder, signature, args)


@_intrinsic(lambda: Lanes(types.float32, QUAD))
def zero_quad(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return four float32 zeros."""
    return context.get_value_type(signature.return_type)(None)


@_intrinsic(lambda array, index, value: types.void)
def store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Write lanes, or a scalar `WIDTH` times, from `array.flat[index]` on."""
    array, _, value = signature.args
    vector = _broadcast(context, builder, args[2], value, Lanes(array.dtype))
    builder.store(vector, _address(context, builder, signature, args, vector.type), align=1)


@_intrinsic(lambda array, index, lanes: lanes)
def add_to(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Add lanes of floats to those from `array.flat[index]` on, and return the sums."""
    address = _address(context, builder, signature, args, args[2].type)
    sums = builder.fadd(builder.load(address, align=1), args[2])
    builder.store(sums, address, align=1)
    return sums


@_intrinsic(lambda mask, chosen, other: chosen)
def where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""
    other = _broadcast(context, builder, args[2], signature.args[2], signature.return_type)
    return builder.select(args[0], args[1], other)


@_intrinsic(lambda lanes: Lanes(types.int32))
def to_int32(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Widen unsigned integers, or keep the low half of 64-bit ones."""
    resize = builder.zext if signature.args[0].dtype.bitwidth < 32 else builder.trunc
    return resize(args[0], context.get_value_type(signature.return_type))


@_intrinsic(lambda lanes: Lanes(types.float32))
def to_float32(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Convert signed integers."""
    return builder.sitofp(args[0], context.get_value_type(signature.return_type))


@_intrinsic(lambda lanes: Lanes(types.int32))
def float_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """View float32 lanes as int32, which keeps the order of numbers that are not negative."""
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@_intrinsic(lambda lanes: lanes.dtype)
def lane_sum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Add up lanes of floats, pairwise."""
    vector = args[0]
    while (half := vector.type.count // 2) > 0:
        indices = ir.VectorType(ir.IntType(32), half)
        low = builder.shuffle_vector(vector, vector, indices(list(range(half))))
        high = builder.shuffle_vector(vector, vector, indices(list(range(half, 2 * half))))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, ir.IntType(32)(0))


@_intrinsic(lambda flags, index: types.int64)
def take_flags(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Clear the 64 bytes from `flags[index]`; bit i of the result says whether byte i was set."""
    zeros = ir.VectorType(ir.IntType(8), 64)(None)
    address = _address(context, builder, signature, args, zeros.type)
    is_set = builder.icmp_unsigned("!=", builder.load(address, align=1), zeros)
    builder.store(zeros, address, align=1)
    return builder.bitcast(is_set, ir.IntType(64))


@_intrinsic(lambda bits: bits)
def lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return the position of the lowest set bit of an integer that is not zero."""
    return builder.cttz(args[0], ir.IntType(1)(1))
