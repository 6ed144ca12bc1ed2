"""Parquet as a table, with what pandas, Hugging Face and Spark keep outside its columns."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from textcnn_keras.errors import InputError
from textcnn_keras.readers.source import Source
from textcnn_keras.readers.table import Row, Table, unique_names

PART = re.compile(r"part[-.]\d|[^/]+=[^/]*/")
SPARK_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(source: Source) -> bool:
    return source.start.startswith(b"PAR1\x15")


def parts_in(folder: Path) -> list[Path]:
    """The files of a folder that Spark, Dask or pyarrow wrote as one table."""
    files = sorted(path for path in folder.rglob("[!._]*") if path.is_file())
    are_parts = (PART.match(path.relative_to(folder).as_posix()) for path in files)
    return files if all(are_parts) and all(path.suffix == ".parquet" for path in files) else []


def read_parquet(path: Path, sources: list[Source], labelled: bool) -> Table:
    import pyarrow as pa

    name = sources[0].name if sources[0].path == path else str(path)
    with _opened(sources[0]) as file:
        stored = file.schema_arrow
    class_names = _class_names(stored) if labelled else {}
    pandas = stored.pandas_metadata or {}
    indexes = pandas.get("index_columns", []) if len(sources) == 1 else []
    ranges = [i for i in indexes if isinstance(i, dict)]
    ranges = [i for i in ranges if i["name"] or i["start"] or i["step"] != 1]  # not just 0, 1, 2

    def rows() -> Iterator[Row]:
        for source in sources:
            folders, done = _partition(source.path, path).values(), 0
            with _opened(source) as file:
                if file.schema_arrow.names != stored.names:
                    raise InputError(f"{source.name} has other columns than {sources[0].name}.")
                for batch in file.iter_batches(4096):
                    columns = [column.to_pylist() for column in batch.columns]
                    for place, names in class_names.items():
                        columns[place] = _named(columns[place], names)
                    for at, row in enumerate(zip(*columns, strict=True), done):
                        yield *row, *folders, *(i["start"] + at * i["step"] for i in ranges)
                    done += len(batch)

    added = [pa.field(key, pa.string()) for key in _partition(sources[0].path, path)]
    for index in ranges:  # pandas stores a run of numbers as its two ends
        added.append(pa.field(column := str(index["name"] or "__index_level_0__"), pa.int64()))
        pandas["index_columns"] = [column]
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        pandas["columns"].append({"name": index["name"], "field_name": column, **types})
    schema = pa.schema([*stored, *added], {"pandas": json.dumps(pandas)} if pandas else None)
    return Table(name, "Parquet", unique_names(schema.names), rows(), schema=schema)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with source.open() as stream:
            yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{source.name} is a damaged Parquet file ({error}). Copy it again."
        ) from error


def _partition(part: Path, folder: Path) -> dict[str, str | None]:
    """The columns that a path such as label=spam/part-0.parquet stands for."""
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parent.parts if "=" in name)
    return {key: None if value == SPARK_NULL else unquote(value) for key, value in pairs}


def _class_names(schema: Any) -> dict[int, list[str]]:
    """Those of each column that Hugging Face declares as a ClassLabel, or as a list of them."""
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    found = {}
    for column, feature in (info.get("features") or {}).items():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(item, dict) and item.get("_type") == "ClassLabel" and column in schema.names:
            found[schema.names.index(column)] = item["names"]
    return found


def _named(code: Any, names: list[str]) -> Any:
    if isinstance(code, list):
        return [_named(one, names) for one in code]
    return names[code] if code in range(len(names)) else None  # -1 is "not labelled"
