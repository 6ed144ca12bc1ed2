"""Labels, held as small integers and given back exactly as they came."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import TYPE_CHECKING, Any

import numpy as np

from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_CLASSES

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LABEL_LISTS = (list, tuple, set, frozenset, np.ndarray)
BITS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
# Language models add up badly now and then, so a few rows over 1 do not change the task.
CLEARLY_OVER_ONE, MAX_SHARE_OVER_ONE = 1.15, 0.02


@dataclass(frozen=True)
class Labels(Sequence):
    """Row i has the labels `classes[codes[starts[i]:starts[i + 1]]]`. Indexing gives them back.

    Of a soft label, those are the likeliest class or, in a multi-label task, all from 0.5 up.
    """

    classes: np.ndarray
    codes: np.ndarray
    starts: np.ndarray
    multi_label: bool
    indicator: bool = False  # they came as a matrix of 0 and 1, whose columns are the classes
    soft: csr_array | None = None  # probabilities [rows, classes], if any row came with them

    @classmethod
    def of(cls, values: Iterable[Any], multi_label: bool = False) -> Labels:
        """Read a label or a {label: probability} for each row. A list of labels or of 0 and 1
        makes the task multi-label, as do probabilities that add up to more than 1."""
        names, codes, sizes, probabilities, totals, has_lists = _flattened(values)
        multi_label, bits = multi_label or has_lists, [BITS.get(str(n).lower()) for n in names]
        are_vectors = multi_label and len(codes) and not len(totals) and None not in bits
        if are_vectors and sizes.min() == sizes.max() > 1:
            return cls.of_matrix(np.array(bits, bool)[codes].reshape(len(sizes), -1))
        if are_vectors and sizes.max() > 2:
            raise InputError(
                f"The labels are vectors of 0 and 1, but their lengths run from {sizes.min()} to "
                f"{sizes.max()}. Give every row one number for each class."
            )
        if len({isinstance(name, str) for name in names}) > 1:
            raise InputError("The labels mix text and numbers. Convert them to one type.")
        classes, ranks = np.unique(np.array(names), return_inverse=True)
        labels = cls(
            classes, ranks.astype(np.int32)[codes], np.append(0, sizes.cumsum()), multi_label
        )
        if multi_label:
            labels, kept = labels._without_repeats()
            probabilities = probabilities[kept]
        is_mostly_bits = {0, 1} < set(bits) and len(labels.codes) < 0.9 * len(codes)
        if is_mostly_bits and sizes.min() == sizes.max():
            odd = names[bits.index(None)]
            raise InputError(f"The labels look like vectors of 0 and 1, but one holds {odd!r}.")
        if not len(totals):
            return labels
        multi_label |= bool(np.mean(totals > CLEARLY_OVER_ONE) > MAX_SHARE_OVER_ONE)
        return labels._softened(probabilities, multi_label)

    def _without_repeats(self) -> tuple[Labels, Any]:
        """A label that a row gives twice counts once. Also returns the places of those kept."""
        rows = np.repeat(np.arange(len(self)), np.diff(self.starts))
        firsts = np.sort(np.unique(rows * len(self.classes) + self.codes, return_index=True)[1])
        starts = np.searchsorted(firsts, self.starts)
        return replace(self, codes=self.codes[firsts], starts=starts), firsts

    def _softened(self, probabilities: np.ndarray, multi_label: bool) -> Labels:
        """With a probability for each of `codes`, and only the likely ones left as hard labels."""
        from scipy.sparse import csr_array

        if multi_label:
            hard = np.flatnonzero(probabilities >= 0.5)
        else:
            firsts, sizes = self.starts[:-1], np.diff(self.starts)
            # The Numba step's softmax gradient counts on targets that add up to 1.
            probabilities = probabilities / np.add.reduceat(probabilities, firsts).repeat(sizes)
            highest = np.maximum.reduceat(probabilities, firsts).repeat(sizes)
            hard = np.flatnonzero(probabilities == highest)
            hard = hard[np.searchsorted(hard, firsts)]  # the first of equals
        soft = csr_array((probabilities, self.codes, self.starts), (len(self), len(self.classes)))
        starts = np.searchsorted(hard, self.starts)
        return Labels(self.classes, self.codes[hard], starts, multi_label, soft=soft)

    @classmethod
    def of_matrix(cls, matrix: Any) -> Labels:
        """Read an indicator matrix [rows, classes], dense or sparse. The classes count from 0."""
        from scipy.sparse import csr_array, issparse

        values = matrix.tocsr().data if issparse(matrix) else matrix
        if matrix.ndim > 2 or matrix.shape[1] > MAX_CLASSES or not np.isin(values, (0, 1)).all():
            raise InputError(
                f"The labels have the shape {matrix.shape}, but are no matrix of 0 and 1 for up to "
                f"{MAX_CLASSES:,} classes. Give each text its label's name, or a list of names."
            )
        marks = csr_array(matrix.astype(bool))
        marks.eliminate_zeros()
        return cls(np.arange(matrix.shape[1]), marks.indices, marks.indptr, True, indicator=True)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: Any) -> Any:
        if isinstance(at := range(len(self))[row], range):
            return [self[one] for one in at]
        return self.names(at) if self.multi_label else next(iter(self.names(at)), None)

    def counts(self) -> np.ndarray:
        """How many rows each class has."""
        return np.bincount(self.codes, minlength=len(self.classes))

    def counts_by_name(self) -> dict[str, int]:
        return dict(zip(map(str, self.classes), self.counts().tolist(), strict=True))

    def names(self, row: int) -> list[Any]:
        return self.classes[self.codes[self.starts[row] : self.starts[row + 1]]].tolist()

    def take(self, rows: np.ndarray) -> Labels:
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        soft = None if self.soft is None else self.soft[rows]
        return replace(self, codes=self.codes[places], starts=starts, soft=soft)

    def with_classes(self, classes: np.ndarray) -> Labels:
        """The same labels, numbered by `classes`. Names that it lacks go at its end."""
        if self.indicator and len(self.classes) != len(classes):
            raise InputError(
                f"The labels are vectors for {len(self.classes)} classes, but there are "
                f"{len(classes)}. Give one 0 or 1 for each class, in the order of `classes_`."
            )
        if self.indicator:
            return replace(self, classes=classes)
        recode = codes_in(classes, self.classes)
        extra = self.classes[recode < 0]
        recode[recode < 0] = len(classes) + np.arange(len(extra))
        merged = np.array([*classes, *extra])
        soft = None if self.soft is None else _recoded(self.soft, recode, len(merged))
        return replace(self, classes=merged, codes=recode[self.codes], soft=soft)

    def first_classes(self, count: int) -> Labels:
        """Without the labels of the other classes, which may leave a row with none."""
        known = self.codes < count
        starts = np.concatenate([[0], known.cumsum()])[self.starts]
        soft = None if self.soft is None else self.soft[:, :count]
        classes, codes = self.classes[:count], self.codes[known]
        return replace(self, classes=classes, codes=codes, starts=starts, soft=soft)

    def without(self, name: Any) -> Labels:
        """With no class called `name`, if there is one, and no label for its rows."""
        if name is None or self.indicator or (code := codes_in(self.classes, [name])[0]) < 0:
            return self
        others = np.delete(self.classes, code)
        moved = self.with_classes(np.append(others, self.classes[code]))
        return replace(moved.first_classes(len(others)), classes=others)

    def renamed(self, names: Mapping[Any, Any]) -> Labels:
        """With some classes under other names. Those that come to share one are merged."""
        new = [names.get(name, name) for name in self.classes.tolist()]
        classes, recode = np.unique(new, return_inverse=True)
        soft = None if self.soft is None else _recoded(self.soft, recode, len(classes))
        merged = replace(self, classes=classes, codes=recode[self.codes], soft=soft)
        return merged._without_repeats()[0]

    def indicators(self) -> np.ndarray:
        """[rows, classes], 1 where the row has the class."""
        marks = np.zeros((len(self), len(self.classes)), np.float32)
        marks[np.repeat(np.arange(len(self)), np.diff(self.starts)), self.codes] = 1
        return marks

    def targets(self) -> np.ndarray:
        """[rows, classes], the probabilities that a model should learn."""
        return self.indicators() if self.soft is None else self.soft.toarray()


def _flattened(values: Iterable[Any]) -> tuple[Any, ...]:
    """The names in order of appearance; the rows' codes end to end; how many each row has; each
    code's probability; each soft label's total; and whether any row is a list."""
    seen: dict[Any, int] = {}
    codes, sizes, probabilities, totals = array("i"), array("i"), array("f"), array("f")
    has_lists = False
    rows = values.to_pylist() if hasattr(values, "to_pylist") else values
    for batch in batched(rows, 1000, strict=False):
        if set(map(type, batch)) == {str} and seen.keys() >= set(batch):  # the usual case
            codes.fromlist(list(map(seen.__getitem__, batch)))
            probabilities += array("f", [1]) * len(batch)
            sizes += array("i", [1]) * len(batch)
            continue
        for row, value in enumerate(batch, len(sizes)):
            is_list, is_soft = isinstance(value, LABEL_LISTS), isinstance(value, Mapping)
            has_lists |= is_list
            if is_soft:
                check_soft_label(value, f"Row {row}")
                totals.append(sum(value.values()))
            for name in (names := value if is_list or is_soft else (value,)):
                if name not in seen:
                    _check_new_label(name, row, len(seen))
                    seen[name] = len(seen)
                codes.append(seen[name])
                probabilities.append(value[name] if is_soft else 1)
            sizes.append(len(names))
    return list(seen), *map(np.asarray, (codes, sizes, probabilities, totals)), has_lists


def _recoded(soft: csr_array, recode: np.ndarray, classes: int) -> csr_array:
    parts = soft.data, recode[soft.indices], soft.indptr
    return type(soft)(parts, (soft.shape[0], classes), copy=True)


def label_key(name: Any) -> str:
    """Equal for the spellings of one label: Good and good, or 1 and 1.0, but not 1 and 01."""
    text = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)[.。]$", "", text)


def codes_in(classes: np.ndarray, names: Iterable[Any]) -> np.ndarray:
    """Each name's place in `classes`, or -1. A file's "1", pandas's 1.0 and True all find 1."""

    def spellings(name: Any) -> list[str]:
        is_whole = not isinstance(name, str) and float(name).is_integer()
        return [str(name), label_key(name), *([str(int(name))] if is_whole else [])]

    place = {spelling: code for code, name in enumerate(classes) for spelling in spellings(name)}
    place |= {str(name): code for code, name in enumerate(classes)}
    found = ([place[s] for s in spellings(name) if s in place] for name in names)
    return np.array([codes[0] if codes else -1 for codes in found], np.int32)


def absent_from(classes: np.ndarray, names: Iterable[Any]) -> list[Any]:
    """The names that are no class, under any of their spellings."""
    names = list(names)
    return [names[at] for at in np.flatnonzero(codes_in(classes, names) < 0)]


def check_soft_label(label: Mapping[Any, Any], where: str) -> None:
    for name, value in label.items():
        is_number = isinstance(value, int | float | np.integer | np.floating)
        if not is_number or isinstance(value, bool) or not 0 <= value <= 1.001:  # with rounding
            raise InputError(
                f"{where}: the probability of {name!r} is {value!r:.60}. Give a number from 0 to 1."
            )
    if max(label.values(), default=0) < 1e-30:
        raise InputError(
            f"{where}: no label has a probability above 0. Drop the row or, if no label applies "
            "in a multi-label task, give it an empty list."
        )


def _check_new_label(name: Any, row: int, known: int) -> None:
    usable = isinstance(name, str | int | float | np.number | np.bool_)
    if not usable or name != name or name == "" or re.search("[\0\ud800-\udfff]", str(name)):
        raise InputError(
            f"The label of row {row} is missing or unusable ({name!r}). "
            "Give that row a string or a number as its label, or drop the row."
        )
    if known >= MAX_CLASSES:
        raise InputError(
            f"There are more than {MAX_CLASSES:,} different labels, which is the limit. "
            "Check that the labels are not ids, scores or free text."
        )
