"""A model's weights as safetensors, with nothing stored twice and nothing lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from textcnn_keras.rounding import Quantized

type Weights = dict[str, list[np.ndarray]]


def weights_to_bytes(
    weights: Mapping[str, Sequence[np.ndarray | Quantized]], *, sparse: bool = False
) -> bytes:
    """`sparse` gives a code of 0 one bit, which lets gzip come near the codes' entropy."""
    arrays = {f"{name}/{i}": a for name, group in weights.items() for i, a in enumerate(group)}
    if {"frozen", "trainable"} <= weights.keys():
        frozen, trainable = np.asarray(arrays["frozen/0"]), np.asarray(arrays.pop("trainable/0"))
        arrays |= _moved_rows(frozen, trainable)
    tensors = {}
    for key, array in arrays.items():
        if isinstance(array, np.ndarray) and array.ndim > 1 and array.size:
            array = Quantized.exactly(array) or array
        if not isinstance(array, Quantized):
            tensors[key] = array
        elif sparse:  # a column's codes are alike in size, so they compress better side by side
            columns = array.codes.T
            mask, nonzero = np.packbits(columns != 0, axis=-1), columns[columns != 0]
            tensors |= {f"{key}.mask": mask, f"{key}.codes": nonzero, f"{key}.steps": array.steps}
        else:
            tensors |= {f"{key}.codes": array.codes, f"{key}.steps": array.steps}
    return save({key: np.ascontiguousarray(tensor) for key, tensor in tensors.items()})


def weights_from_bytes(data: bytes, *, summed: bool = False) -> Weights:
    """`summed` gives two channels as one frozen table, and leaves that in 8 bits if it can."""
    arrays: dict[str, Any] = load(data)
    for key in [key.removesuffix(".codes") for key in arrays if key.endswith(".codes")]:
        codes, steps = arrays.pop(f"{key}.codes"), arrays.pop(f"{key}.steps")
        if f"{key}.mask" in arrays:
            columns = np.unpackbits(arrays.pop(f"{key}.mask"), -1, len(steps)).view(np.int8)
            columns[columns != 0] = codes
            codes = columns.T
        arrays[key] = Quantized(codes, steps)
    if summed and "moved/sums" in arrays and isinstance(arrays["frozen/0"], Quantized):
        _sum_in_8_bits(arrays)
    kept = "frozen/0" if summed and "moved/ids" not in arrays else None
    arrays = {key: array if key == kept else np.asarray(array) for key, array in arrays.items()}
    if "moved/ids" in arrays:
        _restore_moved_rows(arrays, summed)
    weights = defaultdict(list)
    for key in sorted(arrays, key=lambda key: (len(key), key)):  # rnn/10 after rnn/9
        weights[key.partition("/")[0]].append(arrays[key])
    return dict(weights)


def _moved_rows(frozen: np.ndarray, trainable: np.ndarray) -> dict[str, np.ndarray | Quantized]:
    """The channels start equal, and training moves only the rows of the tokens that it meets."""
    ids = np.flatnonzero((trainable != frozen).any(axis=1)).astype(np.int32)
    sums = Quantized.of(frozen[ids] + trainable[ids])
    if np.array_equal(sums.values() - frozen[ids], trainable[ids]):
        return {"moved/ids": ids, "moved/sums": sums}
    return {"moved/ids": ids, "moved/rows": trainable[ids]}


def _sum_in_8_bits(arrays: dict[str, Any]) -> None:
    frozen, ids, sums = arrays["frozen/0"], arrays.pop("moved/ids"), arrays.pop("moved/sums")
    frozen.steps[:] *= 2  # the other rows are equal in both channels
    frozen.codes[ids], frozen.steps[ids] = sums.codes, sums.steps


def _restore_moved_rows(arrays: dict[str, np.ndarray], summed: bool) -> None:
    frozen, ids = arrays["frozen/0"], arrays.pop("moved/ids")
    before = frozen[ids]
    rows = arrays.pop("moved/sums") - before if "moved/sums" in arrays else arrays.pop("moved/rows")
    if summed:
        frozen += frozen
        frozen[ids] = before + rows
    else:
        arrays["trainable/0"] = frozen.copy()
        arrays["trainable/0"][ids] = rows
