"""Compiles a kernel to a C function that takes a tuple of arrays, for `native.py` to load."""

import pkgutil
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.np.arrayobj import populate_array

from textcnn_keras.kernels.native import SYMBOL, ArrayTypes
from textcnn_keras.kernels.simd import intrinsic

WORD = ir.IntType(64)
# Where CPython keeps a tuple's items, and NumPy an array's data and shape, counted in words.
# Every C extension has these offsets compiled in.
_ITEMS, _DATA = (kind.__basicsize__ // 8 for kind in (tuple, object))
_SHAPE = _DATA + 2


def machine_code(name: str, array_types: ArrayTypes, machine: Any) -> tuple[bytes, bool]:
    """The object file, and whether it needs nothing but the C library."""
    kernel = pkgutil.resolve_name(f"textcnn_keras.{name}")
    unpack = _unpacker([types.Array(getattr(types, kind), n, "C") for kind, n in array_types])
    as_c_function = numba.cfunc(types.int64(types.int64), _nrt=False)  # type: ignore[call-arg]
    entry = as_c_function(lambda arrays: kernel(*unpack(arrays)))

    # With all else private, the optimizer drops the error handling, which calls into Numba.
    module = llvm.parse_assembly(entry.inspect_llvm())
    for value in [*module.functions, *module.global_variables]:
        if value.name == entry.native_name:
            value.name = SYMBOL
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    needed = [v.name for v in [*module.functions, *module.global_variables] if v.is_declaration]
    return machine.emit_object(module), all(name.startswith("llvm.") for name in needed)


def _unpacker(arrays: list[Any]) -> Any:
    """From the address of a Python tuple of NumPy arrays to Numba's view of them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def word(address: Any, index: int) -> Any:
            words = builder.inttoptr(address, WORD.as_pointer())
            return builder.load(builder.gep(words, [WORD(index)]))

        views = []
        for index, array in enumerate(arrays):
            item = word(arguments[0], _ITEMS + index)
            view = context.make_array(array)(context, builder)
            shape = [word(word(item, _SHAPE), axis) for axis in range(array.ndim)]
            strides = [WORD(context.get_abi_sizeof(context.get_data_type(array.dtype)))]
            for size in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], size))
            data = builder.inttoptr(word(item, _DATA), view.data.type)
            populate_array(view, data, shape, strides, itemsize=strides[-1], meminfo=None)
            views.append(view._getvalue())
        return context.make_tuple(builder, signature.return_type, views)

    return intrinsic(lambda _, address: (types.Tuple(arrays)(address), generate))
