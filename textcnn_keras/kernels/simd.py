"""A block of numbers that Numba keeps in SIMD registers.

Numba vectorises a loop over filters by itself, but it stores the running maximum to memory at
every window. Held in a `SimdVector` value, the maximum stays in registers for the whole text.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from textcnn_keras.kernels.layout import CACHE_LINE, SIMD_WIDTH, empty_table

FUSED = ["contract"]  # lets a product and a sum become one instruction

intrinsic: Any = extending.intrinsic  # its type hints count the typing context as an argument
extending.register_jitable(empty_table)  # lets kernels call it too


class SimdVector(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"SimdVector({dtype})")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: SimdVector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, SIMD_WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, row: Any, column: Any) -> Any:
    struct = context.make_array(array_type)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_type, struct, [row, column])
    return builder.bitcast(
        pointer, context.get_value_type(SimdVector(array_type.dtype)).as_pointer()
    )


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + SIMD_WIDTH]`, with no bounds check."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *arguments), align=1)

    return SimdVector(matrix.dtype)(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, matrix, *arguments[:3]), align=1)

    return types.void(matrix, types.intp, types.intp, vector), generate


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """`value` in every element, in the number type of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(empty, arguments[1], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None))

    return SimdVector(like.dtype)(like, like.dtype), generate


@intrinsic
def add(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        real = left.dtype in types.real_domain
        return builder.fadd(*arguments, flags=FUSED) if real else builder.add(*arguments)

    return left(left, right), generate


@intrinsic
def where_greater(_: Any, left: Any, right: Any, if_so: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        compare = builder.fcmp_ordered if left.dtype in types.real_domain else builder.icmp_signed
        return builder.select(compare(">", *arguments[:2]), *arguments[2:])

    return if_so(left, right, if_so, otherwise), generate


@intrinsic
def multiply(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments, flags=FUSED)

    return left(left, right), generate


@intrinsic
def horizontal_sum(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        [total], size = arguments, SIMD_WIDTH
        while size := size // 2:
            halves = (ir.VectorType(ir.IntType(32), size)([*range(k, k + size)]) for k in (0, size))
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return builder.extract_element(total, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Ask memory for what `load` would read, without waiting for it."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, matrix, *arguments), cgutils.voidptr_t)
        flag = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for offset in range(0, SIMD_WIDTH * matrix.dtype.bitwidth // 8, CACHE_LINE):
            line = builder.gep(address, [flag(offset)])
            builder.call(function, [line, flag(0), flag(2), flag(1)])  # to read, level 2, data

    return types.void(matrix, types.intp, types.intp), generate
