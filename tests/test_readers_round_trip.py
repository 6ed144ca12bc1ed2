"""Tables of arbitrary text come back exactly as they were written."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from textcnn_keras.data.reading import ReadOptions, read_examples
from textcnn_keras.readers.unlabelled import open_unlabelled
from textcnn_keras.writers.tables import Output, write_csv

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)

AWKWARD = st.sampled_from([*"\",;|\t\n\r '\\=#", "\r\n", "\u2028", "\x85", "\ufeff", "NA", "好"])
CHARACTERS = st.characters(exclude_categories=["Cs", "Cc"])
TEXTS = st.lists(AWKWARD | st.text(CHARACTERS, max_size=5), max_size=8).map("".join)
LABELS = st.sampled_from(["pos", "neg", "01", "1", "-1", "中性", "not sure"])
ROWS = st.lists(st.tuples(TEXTS, LABELS), min_size=1, max_size=12)


def assert_reads_back(path, rows):
    examples = read_examples([path]).examples
    assert list(examples.texts) == [text for text, _ in rows]
    assert examples.labels.classes[examples.labels.codes].tolist() == [label for _, label in rows]


@seeded
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    step=st.sampled_from([1, -1]),
)
def test_quoted_tables(tmp_path_factory, rows, delimiter, quoting, encoding, step):
    path = tmp_path_factory.getbasetemp() / "quoted.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows(row[::step] for row in [("text", "label"), *rows])
    assert_reads_back(path, rows)


@seeded
@given(
    texts=st.lists(st.text("'=+-@\t\r a1,", max_size=5), min_size=1, max_size=12),
    separator=st.sampled_from(",\t"),
)
def test_tables_with_the_formula_guard(tmp_path_factory, texts, separator):
    path, rows = tmp_path_factory.getbasetemp() / "guarded.csv", [(text, "-ve") for text in texts]
    output = Output(["text", "label", "probability"], [[(*row, 0.9) for row in rows]], {})
    with path.open("wb") as file:
        write_csv(output, file, separator)
    assert_reads_back(path, rows)


@seeded
@given(rows=ROWS)
def test_tables_with_no_quoting(tmp_path_factory, rows):
    # The first text shows that the marks are not quoting, whatever the others look like.
    rows = [(" ".join(text.split()), label) for text, label in [('"Up" is fun', "pos"), *rows]]
    path = tmp_path_factory.getbasetemp() / "bare.tsv"
    path.write_text("label\ttext\n" + "".join(f"{n}\t{text}\n" for text, n in rows), "utf-8")
    assert_reads_back(path, rows)


@seeded
@given(rows=ROWS, form=st.sampled_from(["jsonl", "json", "parquet"]))
def test_typed_formats(tmp_path_factory, rows, form):
    path = tmp_path_factory.getbasetemp() / f"typed.{form}"
    records = [{"text": text, "label": label} for text, label in rows]
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    else:
        values = records if form == "jsonl" else [records]
        path.write_text("\n".join(json.dumps(v, ensure_ascii=False) for v in values), "utf-8")
    assert_reads_back(path, rows)


@seeded
@given(texts=st.lists(TEXTS, max_size=12), ending=st.sampled_from(["\n", "\r\n"]))
def test_lines(tmp_path_factory, texts, ending):
    lines = ["first", *(text.replace("\n", "").rstrip("\r") for text in texts)]
    path = tmp_path_factory.getbasetemp() / "lines.txt"
    path.write_bytes("".join(line + ending for line in lines).encode())
    chunks = (c.texts for c in open_unlabelled(path, ReadOptions(separator="none")).chunks)
    assert [line for chunk in chunks for line in chunk] == lines
