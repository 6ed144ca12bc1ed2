"""One small data set, saved in every way that people save it, and the ways to get it wrong."""

import csv
import gzip
import io
import json
import sys
from itertools import cycle, product

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.reading import ReadOptions, read_examples
from textcnn_keras.errors import InputError
from textcnn_keras.readers.unlabelled import open_unlabelled

ROWS = [
    ("The café was lovely, and cheap", "good"),
    ('He said "never again" and left', "bad"),
    ("We would go back tomorrow", "good"),
    ("Cold soup; rude waiter", "bad"),
    ("Best crème brûlée in town", "good"),
    ("An hour's wait for nothing", "bad"),
]
CHINESE = [("味道很好，送餐也很快", "好评"), ("等了两个小时，菜都凉了", "差评")] * 3
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


def table(rows=ROWS, header=("text", "label"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def pairs(reading):
    texts, labels = reading.examples.texts, reading.examples.labels
    names = [labels.names(row) for row in range(len(labels))]
    return [(t, n if labels.multi_label else n[0]) for t, n in zip(texts, names, strict=True)]


def texts_in(path):
    return [text for chunk in open_unlabelled(path).chunks for text in chunk.texts]


def numbered_lines(form, count):
    names = map("".join, product("abcdefg", repeat=2))
    rows = zip(range(count), names, cycle(["good", "bad"]), strict=False)
    return "".join(form.format(n=n, name=name, label=label) + "\n" for n, name, label in rows)


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    return lambda content, name="data.csv", **options: read_examples(
        [save(content, name)], ReadOptions(**options)
    )


SAME_DATA = {
    "plain": table(),
    "unix line ends": table(lineterminator="\n"),
    "old mac line ends": table(lineterminator="\r"),
    "no last line end": table().rstrip(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "no quoting": "".join(f"{label}\t{text}\n" for text, label in ROWS),
    "no quoting, commas": "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS),
    "no header": table(header=None),
    "no header, label first": table([row[::-1] for row in ROWS], None),
    "unfamiliar header": table(header=("v2", "v1")),
    "header in capitals": table(header=("Remark", "Verdict")),
    "header with a title": table(header=("title", "genre")),
    "header with a kind": table(header=("mail", "type")),
    "numbered header": table(header=(0, 1)),
    "header case": table(header=("Text ", " LABEL")),
    "german header": table(header=("Kommentar", "Kategorie"), delimiter=";"),
    "chinese header": table(header=("评论内容", "标签")),
    "index column": FRAME.to_csv(),
    "id column, no header": FRAME.to_csv(header=False),
    "separator hint": "sep=;\n" + table(header=None, delimiter=";"),
    "title": "Guest survey\n\n" + table(),
    "title, unfamiliar header": "Guest survey,\n,\n" + table(header=("v2", "v1")),
    "export details": "Title,Guest survey\nExported,Monday\n" + table(),
    "trailing empty columns": table().replace("\r\n", ",,,\n"),
    "totals": table([*ROWS, ("Total", 6)]),
    "totals, label first": table([row[::-1] for row in [*ROWS, ("6", "合计：")]], None),
    "totals with no caption": table([*ROWS, ("", 6)]),
    "totals and a signature": table([*ROWS, (), ("Count", "6 rows"), ("Sum", "$1,200"), ["Ann"]]),
    "units": table([("", "(good or bad)"), *ROWS]),
    "formula error": table([("Not looked up", "#N/A"), *ROWS]),
    "empty rows": table(lineterminator="\n\n") + ",\n  \n",
    "spaces around labels": table([(text, f" {label}\u00a0") for text, label in ROWS]),
    "joined files": table(ROWS[:3]) + table(ROWS[3:]),
    "joined files from excel": "\ufeff" + table(ROWS[:3]) + "\ufeff" + table(ROWS[3:]),
    "joined files from pandas": FRAME[:3].to_csv() + "\ufeff" + FRAME[3:].to_csv(),
    "joined files, other case": table(ROWS[:3]) + table(ROWS[3:], ("Text", "LABEL")),
    "row names from r": table([(at, *row) for at, row in enumerate(ROWS, 1)], delimiter="\t"),
    "row names, label first": table(
        [(at, *row[::-1]) for at, row in enumerate(ROWS, 1)], ("label", "text")
    ),
    "row names, unfamiliar header": table([(at, *row) for at, row in enumerate(ROWS)], ("x", "z")),
    "separator after each row": "text,label\n" + table(header=None).replace("\r\n", ",\n"),
    "backslash escapes": table(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "fasttext with commas": "".join(f"__label__{label} , {text}\n" for text, label in ROWS),
    "byte-order mark": table().encode("utf-8-sig"),
    "excel's unicode text": table(delimiter="\t").encode("utf-16"),
    "windows": table().encode("cp1252"),
    "gzip": gzip.compress(table().encode()),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json array": FRAME.to_json(orient="records", indent=2),
    "json by column": FRAME.to_json(),
    "json by row": FRAME.to_json(orient="index"),
    "json lists": json.dumps(FRAME.to_dict("list")),
    "json wrapped": FRAME.to_json(orient="table"),
    "json pairs": json.dumps(ROWS),
    "json nested": json.dumps([{"data": {"text": text}, "label": name} for text, name in ROWS]),
    "fasttext": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "fasttext, label last": "".join(f"{text}\t__label__{label}\n" for text, label in ROWS),
    "parquet": FRAME.to_parquet(),
    "json, split": FRAME.to_json(orient="split"),
    "json by column, with keys": FRAME.set_axis(list("abcdef")).to_json(),
    "json by row, with keys": FRAME.set_axis(list("abcdef")).to_json(orient="index"),
    "json splits": json.dumps({"test": ROWS[:2], "train": ROWS}),
    "single quotes": table(quotechar="'"),
    "single quotes, no header": table(header=None, quotechar="'", delimiter=";"),
    "at sign": "".join(f"{text}@{label}\n" for text, label in ROWS),
    "long separator": "".join(f"{n}_!_{row[1]}_!_{row[0]}\n" for n, row in enumerate(ROWS, 70)),
    "codes beside names": "".join(f"{len(label)}::{label}::{text}\n" for text, label in ROWS),
    "no quoting, id first": "".join(f"{7 * n},{r[1]},{r[0]}\n" for n, r in enumerate(ROWS)),
    "no quoting, text in the middle": "id,text,label\n"
    + "".join(f"{n},{text},{label}\n" for n, (text, label) in enumerate(ROWS)),
    "header named after a label": table(header=("text", "good")),
    "header below some rows": table(ROWS[:3], None) + table(ROWS[3:]),
    "timestamps": table(
        [(f"Tue Mar 0{n + 1} 10:0{n}:00 CET 2022", *row) for n, row in enumerate(ROWS)], None
    ),
    "labels in other cases": table([*ROWS[:4], (ROWS[4][0], "Good"), (ROWS[5][0], "ＢＡＤ.")]),
    "subtotals": table([*ROWS[:2], ("Subtotal", 2), *ROWS[2:4], (2, "bad Count"), *ROWS[4:]]),
}


@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
@pytest.mark.parametrize("form", SAME_DATA)
def test_every_form_reads_alike(read, form, name):
    assert pairs(read(SAME_DATA[form], name)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("header", [None, ("内容", "类别")])
def test_chinese(read, encoding, header):
    assert pairs(read(table(CHINESE, header).encode(encoding))) == CHINESE


def test_legacy_bytes_late_in_a_big_file(read):
    rows = [("plain words " * 20, "good")] * 5000 + ROWS
    assert pairs(read(table(rows).encode("cp1252")))[-6:] == ROWS


@pytest.mark.parametrize("rows", [CHINESE * 20, ROWS * 20, ROWS])
@pytest.mark.parametrize("line", [2, 4, 7])
def test_a_damaged_byte_does_not_garble_the_rest(read, rows, line):
    lines = table(rows).encode().splitlines(keepends=True)
    lines.insert(line - 1, b"caf\xe9,x\n")
    with pytest.raises(InputError, match=f"line {line}: .*--encoding"):
        read(b"".join(lines))


def test_a_damaged_byte_long_before_the_first_accent(read):
    rest = table([("plain words " * 20, "good")] * 5000 + ROWS, None)
    with pytest.raises(InputError, match="line 2: "):
        read(b"text,label\ncaf\xe9,good\n" + rest.encode())


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME_DATA["gzip"])))
    assert pairs(read_examples(["-"])) == ROWS


def test_workbook_with_notes_titles_and_numbers(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Collected in May"]}).to_excel(book, sheet_name="Notes")
        FRAME.assign(label=[3.0, 1.5] * 3).to_excel(book, sheet_name="Rows", startrow=2, startcol=1)
    assert [label for _, label in pairs(read_examples([path]))] == ["3", "1.5"] * 3


def test_workbook_with_two_tables_needs_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[:4].to_excel(book, sheet_name="May")
        FRAME[4:].to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read_examples([path])
    assert pairs(read_examples([path], ReadOptions(sheet="june"))) == ROWS[4:]


def test_a_folder_for_each_class(save, tmp_path):
    for at, (text, label) in enumerate(ROWS):
        save(text + "\n", f"{label}/{at}.txt")
    save(b"\0\1", "good/.DS_Store")
    save("About these reviews", "README.md")
    assert sorted(pairs(read_examples([tmp_path]))) == sorted(ROWS)
    assert sorted(pairs(read_examples([tmp_path / "bad", tmp_path / "good"]))) == sorted(ROWS)


@pytest.mark.parametrize("name", ["{}.txt", "reviews.{}", "{}.train.txt"])
def test_a_file_for_each_class(save, tmp_path, name):
    paths = [
        save("\n".join(text for text, label in ROWS if label == wanted), name.format(wanted))
        for wanted in ("good", "bad")
    ]
    assert sorted(pairs(read_examples(paths))) == sorted(ROWS)
    assert sorted(pairs(read_examples([tmp_path]))) == sorted(ROWS)


def class_lines(save, good, bad):
    forms = {"good": good, "bad": bad}
    rows = [(forms[name].format(f"{name} dish {at}"), name) for name in forms for at in range(6)]
    return rows, [
        save("\n".join(text for text, label in rows if label == name), f"{name}.txt")
        for name in forms
    ]


@pytest.mark.parametrize(
    "forms",
    [("{}, thanks",) * 2, ("{},谢谢",) * 2, ("{};",) * 2, ("Hi, {}",) * 2, ("{}, thanks", "{}")],
)
def test_class_files_whose_lines_end_alike(save, forms):
    rows, paths = class_lines(save, *forms)
    assert pairs(read_examples(paths)) == rows


def test_class_files_where_many_lines_open_with_a_greeting(save):
    lines = ["Hi, a", "Hi, b", "Hey, c", "Hey, d", "just e", "just f"]
    paths = [save("\n".join(lines), f"{name}.txt") for name in ("good", "bad")]
    assert list(read_examples(paths).examples.texts) == lines * 2


def test_an_ending_for_each_file_may_be_its_label(save):
    rows, paths = class_lines(save, "{}, thanks", "{}, sorry")
    with pytest.raises(InputError, match=r"'thanks' recurs.*--separator ','.*--label-column :name"):
        read_examples(paths)
    assert pairs(read_examples(paths, ReadOptions(label_column=":name"))) == rows
    assert pairs(read_examples(paths, ReadOptions(separator=",")))[0] == ("good dish 0", "thanks")


@pytest.mark.parametrize("forms", [("{},1", "{},0"), ("good;{}", "bad;{}"), ("{}\tup", "{}\tdown")])
def test_class_files_that_state_their_labels(save, forms):
    _, paths = class_lines(save, *forms)
    assert read_examples(paths).examples.texts[0] == "good dish 0"


def test_parts_of_a_data_set_are_not_classes(save, tmp_path):
    paths = [save("1 fine film\n0 dull film\n", name) for name in ("train.txt", "test.txt")]
    with pytest.raises(InputError, match="--test"):
        read_examples([tmp_path])
    with pytest.raises(InputError, match="--separator"):
        read_examples(paths)
    spaced = read_examples(paths[:1], ReadOptions(separator=" "))
    assert pairs(spaced) == [("fine film", "1"), ("dull film", "0")]


def test_words_that_look_missing_and_labels_that_look_equal(read):
    rows = [("NA", "01"), ("null", "1"), ("None", "-1"), ("", "NA"), ("007", "2.0")]
    assert pairs(read(table(rows))) == rows


@pytest.mark.parametrize(
    "texts",
    [
        ['"Jaws" is a classic', "so dull", "a fine film", "too long"],
        ['"never closed', "so dull", "a fine film", "too long"],
        ['"opens here', "so dull", 'and closes here"', "too long", "a joy", "a bore"],
        ["a stray\ttab here", "so dull", "a fine film", "too long"],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_stray_quotes_and_tabs_lose_no_rows(read, texts, step):
    rows = [(text, ("good", "bad")[at % 2]) for at, text in enumerate(texts)]
    lines = ["\t".join(row[::step]) for row in [("text", "label"), *rows]]
    assert pairs(read("\n".join(lines), "data.tsv")) == rows


def test_a_quoted_line_break_is_not_a_new_row(read):
    rows = [("good", "Dear all,\nthanks, truly"), ("bad", "One\nword, no")] * 3
    assert pairs(read(table(rows, ("label", "text")))) == [row[::-1] for row in rows]


@pytest.mark.parametrize(
    "first", ["How was it, in your words?", "so very dull and slow", "这部电影真的又长又无聊"]
)
def test_a_sentence_above_numeric_labels_may_be_data(read, first):
    rows = [(text, str(at % 2)) for at, (text, _) in enumerate(ROWS)]
    content = table(rows, (first, "unknown"), delimiter="\t")
    with pytest.raises(InputError, match=r"row 1 .* --header or --no-header"):
        read(content)
    assert pairs(read(content, header=True)) == rows
    assert pairs(read(content, header=False)) == [(first, "unknown"), *rows]


@pytest.mark.parametrize(
    "first", [("thanks", "praise"), ("Where is it", "question"), ("no", "deny"), ("y", "say_yes")]
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_short_first_row_is_not_lost_as_a_header(read, first, step):
    content = table([row[::step] for row in [first, *ROWS]], None)
    with pytest.raises(InputError, match=r"row 1 .* --header or --no-header"):
        read(content)
    assert pairs(read(content, header=False)) == [first, *ROWS]
    again = [first, *ROWS, ("The same once more", first[1])]
    assert pairs(read(table([row[::step] for row in again], None))) == again


@pytest.mark.parametrize("header", [("complaint", "product"), ("ticket", "team")])
def test_unfamiliar_names_are_a_header_above_enough_rows_unlike_them(read, header):
    long_texts = [(f"the parcel came late on day {day}", "ab"[day % 2]) for day in range(20)]
    no_rare_label = [*long_texts, ("late", "a")]
    no_short_text = [*long_texts, ("the parcel never came at all", "c")]
    for rows in no_rare_label, no_short_text:
        assert pairs(read(table(rows, header))) == rows
    with pytest.raises(InputError, match="--header or --no-header"):
        read(table([*long_texts, ("late", "c")], header))


def test_a_row_of_familiar_words_is_not_a_header(read):
    rows = [*ROWS, ("feedback", "comment"), ("Just to let you know", "comment")]
    assert pairs(read(table(rows, None))) == rows


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
@pytest.mark.parametrize("foot", [["Total", None, 3], ["Average", None, 0.5], [None, None, 3]])
def test_totals_under_numeric_labels(tmp_path, name, foot):
    rows = [[at, text, at % 2] for at, (text, _) in enumerate(ROWS)]
    frame = pd.DataFrame([*rows, foot], columns=["id", "text", "label"], dtype=object)
    (frame.to_csv if name == "data.csv" else frame.to_excel)(tmp_path / name, index=False)
    reading = read_examples(tmp_path / name)
    assert pairs(reading) == [(text, str(label)) for _, text, label in rows]
    assert reading.skipped == {"totals row": 1}


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ("total", "billing")],
        [("So so", "3"), ("Superb", "5"), ("Average", "3")],
        [("So so", "3"), ("Average", "2"), ("Superb", "5")],
        [("Corner shop", "name"), ("4.20", "total"), ("Baker", "name"), ("12.50", "total")],
        [("So so", "3"), ("Superb", "5"), ("10/10", "2")],
    ],
)
def test_examples_that_sound_like_totals(read, rows):
    assert pairs(read(table(rows))) == rows


@pytest.mark.parametrize(
    "row", ['"so slow",very,bad', "so slow,bad,good", "so slow,awful,check this"]
)
def test_an_extra_field_is_not_taken_for_the_label(read, row):
    with pytest.raises(InputError, match="line 8: 3 fields"):
        read(table() + row)


@pytest.mark.parametrize("rows", [6, 40])
@pytest.mark.parametrize(
    "line",
    [
        "Dear {name}, the film was the best of week {n},{label}",
        "{label},{name}, the film was the best of week {n}",
        "{n},{label},the film was the best of week {n}, said {name}",
        "Hi, the film was the best of week {n}, {label}",
        "Dear {name},the film was the best of week {n},{label}",
        "味道{name},送餐也很快下次还会再来点这家的菜{name},{label}",
    ],
)
def test_a_comma_in_every_unquoted_text_loses_no_part(read, line, rows):
    with pytest.raises(InputError, match=r"comma .* part of the text(?s:.*)--text-column"):
        read(numbered_lines(line, rows))


@pytest.mark.parametrize(
    ("line", "options", "text"),
    [
        ("{name},film {n} of all,{label}", {}, "film 0 of all"),
        ("T-{n}, film {n} of all, {label}", {}, "film 0 of all"),
        ("{n}, so {label}, the film {n} of all", {}, "the film 0 of all"),
        ('{name}, "film {n}, of all", {label}', {}, "film 0, of all"),
        ("{name}, film {n} of all,{label}", {"text_columns": ("1", "2")}, "aa\nfilm 0 of all"),
    ],
)
def test_columns_beside_an_unquoted_text(read, line, options, text):
    assert read(numbered_lines(line, 40), **options).examples.texts[0] == text


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("repeats", [1, 200])
def test_an_unfamiliar_header_that_comes_again_is_no_class(read, mark, repeats):
    content = (mark + table(ROWS * repeats, ("What did you think?", "Overall verdict"))) * 2
    with pytest.raises(InputError, match=r"comes 2 times.*--header or --no-header"):
        read(content)
    assert pairs(read(content, header=True)) == ROWS * repeats * 2
    assert len(read(content, header=False).examples) == len(ROWS) * repeats * 2 + 2


def test_apostrophes_that_guard_no_formula_are_text(read):
    rows = [("'tis fine", "good"), ("'-1", "bad"), ("'=1+1", "good"), *ROWS]
    assert pairs(read(table(rows))) == rows
    predicted = table([(*row, 0.9) for row in rows], ("text", "label", "probability"))
    assert pairs(read(predicted)) == [*rows[:2], ("=1+1", "good"), *ROWS]


def test_an_occasional_third_column(read):
    with pytest.raises(InputError, match="line 7: 3 fields"):
        read(table([*ROWS, ("so slow", "bad", 0.9)], None, delimiter="\t"))


def test_unquoted_commas_beside_an_id(save):
    assert texts_in(save("id,text\n1,Well, yes\n2,Fine\n")) == ["Well, yes", "Fine"]


def test_an_extra_field_shifts_no_column_of_an_unlabelled_table(save):
    with pytest.raises(InputError, match="line 3: 4 fields"):
        texts_in(save("id,text,day\n1,so fine,Monday\n2,so dull,Friday,check this\n"))


def test_other_backslashes_survive_escaped_quotes(read):
    content = 'text,label\n"open \\"C:\\new\\", please",a\n'
    assert pairs(read(content)) == [('open "C:\\new", please', "a")]


@pytest.mark.parametrize(
    ("first", "second", "flag"),
    [
        ("text,source,label\nso fine,web,a", "text,source\nso dull,app", "--label-column"),
        ("text,label,label_text\nso fine,1,a", "text,label\nso dull,0", "--label-column"),
        ("text,source\nso dull,app", "text,source,label\nso fine,web,a", "--label-column"),
        ("title,text,label\nHi,so fine,a", "title,label\nOh,b", "--text-column"),
    ],
)
def test_files_must_agree_on_their_columns(save, first, second, flag):
    paths = [save(first, "part1.csv"), save(second, "part2.csv")]
    with pytest.raises(InputError, match=f"part2.csv would take .*{flag}"):
        read_examples(paths)
    with pytest.raises(InputError, match=flag):
        read_examples(paths[1], like=read_examples(str(paths[0])))


@pytest.mark.parametrize("name", ["label_id", "Category ID", "class_idx"])
def test_a_column_of_label_codes(read, name):
    assert pairs(read(f"text,{name},author\nso fine,3,ann\n")) == [("so fine", "3")]
    assert pairs(read(f"text,{name},topic\nso fine,3,food\n")) == [("so fine", "food")]


def class_tables(save, header, *extra):
    return [
        save(
            table([(text, *extra) for text, label in ROWS if label == name], header), f"{name}.csv"
        )
        for name in ("good", "bad")
    ]


@pytest.mark.parametrize("columns", [[("text",)], [("text", "date"), "2020-01-01"]])
def test_a_table_for_each_class(save, columns):
    paths = class_tables(save, *columns)
    assert sorted(pairs(read_examples(paths))) == sorted(ROWS)
    with pytest.raises(InputError, match="has no label column"):
        read_examples([*paths, save(table(), "more.csv")])


def test_file_names_or_a_column_needs_a_choice(save):
    paths = class_tables(save, ("text", "user"), "ann")
    with pytest.raises(InputError, match="--label-column :name or --label-column 'user'"):
        read_examples(paths)
    assert sorted(pairs(read_examples(paths, ReadOptions(label_column=":name")))) == sorted(ROWS)
    assert pairs(read_examples(paths, ReadOptions(label_column="user")))[0][1] == "ann"


def test_labels_in_the_lines_are_not_overlooked(save):
    rows = [(f"{'so, ' * at}{text}", label) for at, (text, label) in enumerate(ROWS * 2)]
    rows += [("fine", "good"), ("dull", "bad")]
    content = "".join(f"{text}, {label}\n" for text, label in rows)
    with pytest.raises(InputError, match="--separator ','"):
        read_examples([save(content, f"{name}.txt") for name in ("may", "june")])
    assert pairs(read_examples([save(content, f"part{n}.txt") for n in (1, 2)])) == rows * 2


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv", "b.csv", "old/x.csv", "raw/x.csv"], "is a table"),
        (["a.txt", "b.txt", "old/x.txt"], "hold more than the folders"),
    ],
)
def test_folders_of_data_files_are_not_classes(save, tmp_path, names, message):
    for name in names:
        save(table(), name)
    with pytest.raises(InputError, match=message):
        read_examples(tmp_path)


@pytest.mark.parametrize("name", ["{}.txt", "{}/1.txt"])
def test_classes_named_like_parts_of_a_data_set(save, tmp_path, name):
    for label in ("testing", "training"):
        save("some words", name.format(label))
    with pytest.raises(InputError, match="--label-column :name"):
        read_examples(tmp_path)
    reading = read_examples(tmp_path, ReadOptions(label_column=":name"))
    assert pairs(reading) == [("some words", "testing"), ("some words", "training")]


def test_valid_beside_invalid_is_a_class(save):
    paths = [save("some words", f"{name}.txt") for name in ("valid", "invalid")]
    assert [label for _, label in pairs(read_examples(paths))] == ["valid", "invalid"]


def test_a_label_that_sounds_like_a_column(read):
    rows = [*ROWS[:3], ("Please change it", "topic"), *ROWS[3:]]
    assert pairs(read(table(rows, None))) == rows


def test_skipped_rows_are_counted(read):
    reading = read("Survey\n" + table() + "no verdict,\n\nthe end\n")
    assert pairs(reading) == ROWS
    assert reading.skipped == {
        "title above the header": 1,
        "no label": 1,
        "empty row": 1,
        "too few fields": 1,
    }
    assert any("row 9): no label" in note for note in reading.notes)


def test_several_labels(read):
    expected = [("hot soup", ["food", "heat"]), ("a train", ["travel"])]
    assert pairs(read("__label__food __label__heat hot soup\n__label__travel a train")) == expected
    assert pairs(read(json.dumps([{"text": t, "tags": n} for t, n in expected]))) == expected
    joined = "text,label\nhot soup,food| heat\na train,travel\nhm,"
    assert pairs(read(joined, label_separator="|")) == [*expected, ("hm", [])]


def test_chosen_columns(read):
    content = "title,body,stars,kind,w\nHi,Long words,5,a,2\nOh,,1,b,0.5\n"
    reading = read(content, text_columns=("Title", "2"), label_column="stars", weight_column="w")
    assert pairs(reading) == [("Hi\nLong words", "5"), ("Oh", "1")]
    assert reading.examples.weights.tolist() == [2, 0.5]
    assert "text from 'title' + 'body', label from 'stars'" in reading.notes[0]


def test_a_test_file_is_read_like_its_training_file(read, save):
    train = read("review,topic\nfine food,a\n", label_separator="|")
    test = save("label,text,review,topic\nx,y,slow train,b\n", "test.csv")
    assert pairs(read_examples([test], like=train)) == [("slow train", ["b"])]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("text,label\n", {}, "no rows"),
        ("text,label\nfine,\n", {}, "no labelled rows"),
        ("text\nfine film\ndull film\n", {}, "--label-column"),
        (table(), {"label_column": "mood"}, "no column 'mood'(?s:.*)'label'"),
        ("text,topic,sentiment\nfine film,a,b\n", {}, "--label-column(?s:.*)topic(?s:.*)sentiment"),
        ("question,comment,label\nwhy so,just so,a\n", {}, "--text-column"),
        ("id,text,label\n1,fine,a\n2,dull, slow,b\n", {}, "line 3: 4 fields"),
        ("1,a,fine\n2,b\n3,a,good\n4,b,slow\n", {}, "line 2: 2 fields"),
        ("a;x|so fine\nb;y|so dull\na;x|so good\nb;y|so slow\n", {}, "';' or by '|'.*--separator"),
        ('label,text\na,"fine, fun"\nb,"cut o', {}, "line 3: a quote mark"),
        ('{"text": "a", "label": 1}\n{"text": "b",}\n', {}, "line 2: not valid JSON"),
        ("text,label,w\nfine,a,-1\n", {"weight_column": "w"}, "row 2: the weight"),
        (table(), {"encoding": "klingon"}, "--encoding klingon"),
        (table(), {"encoding": "rot13"}, "--encoding rot13"),
        (table() + "label,text\nbad,so slow\n", {}, "row 8: .* another order"),
        ("text,label\nso fine,a,x\nso dull,b,x\nso slow,b,y\n", {}, "line 2: 3 fields"),
        (SAME_DATA["gzip"][:-12], {}, "cut-off gzip"),
        (SAME_DATA["parquet"][:-12], {}, "damaged Parquet"),
        (b"PK\x03\x04 and no more", {}, "spreadsheet"),
        (bytes(range(256)), {}, "not text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_limits(read):
    with pytest.raises(InputError, match="line of more than 64 MiB"):
        read(gzip.compress(b"a" * 2**20) * 5000, "endless.csv.gz")
    with pytest.raises(InputError, match=r"row 3: .* 10,000,000 characters"):
        read("text,label\nshort,b\n" + "a" * 10_000_001 + ",a\n")
    with pytest.raises(InputError, match="10,000 different labels"):
        read(table([("some text", number) for number in range(10_001)]))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_examples([tmp_path / "absent.csv"])


@pytest.mark.parametrize("name", ["texts.txt", "texts.csv"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Well, that was fun", "Well, that was dull", "Sadly, it ended", "Well, no"],
        ["Question, anyone?", "It cost 1,000 yuan", "no commas", "one, two, three"],
    ],
)
def test_sentences_with_commas_are_not_a_table(save, lines, name):
    assert texts_in(save("\n".join(lines), name)) == lines


@pytest.mark.parametrize("form", ["plain", "no header", "json lines", "fasttext", "parquet"])
def test_texts_of_a_table(save, form):
    assert texts_in(save(SAME_DATA[form])) == [text for text, _ in ROWS]


def test_one_column_with_unquoted_commas(save):
    texts = ["Well, yes", "", "One, two, three", "Fine, thanks"]
    assert texts_in(save("\n".join(["review", *texts]))) == texts


def test_one_quoted_column_with_no_header(save):
    texts = ["Well, yes", "Dear all,\nthanks", "Fine"]
    assert texts_in(save(table(zip(texts), None))) == texts


def test_a_tsv_with_bare_quote_marks_keeps_those_around_a_whole_text(tmp_path):
    texts = ['a 5" screen', 'she said "no"', '"never again"', "fine"]
    (path := tmp_path / "rows.tsv").write_text(
        "label\ttext\n" + "".join(f"a\t{t}\n" for t in texts)
    )
    assert list(read_examples([path]).examples.texts) == texts


@pytest.mark.parametrize("header", [None, True])
def test_a_late_row_of_familiar_words_is_not_the_header(read, header):
    rows = [*ROWS, ("Is it open", "question"), ("Target", "question"), *ROWS]
    assert pairs(read(table(rows, ("v1", "v2")), header=header)) == rows


@pytest.mark.parametrize("header", [("text", "label"), ("review", "topic"), ("email", "good")])
def test_a_header_whose_names_are_also_cells(read, header):
    rows = [*ROWS, ("text", "topic"), ("review", "label")]
    assert pairs(read(table(rows, header))) == rows


def test_rows_above_the_header_are_read_whole(read):
    rows = [("Dear all,\nthanks", "good"), *ROWS]
    assert pairs(read(table(rows[:3], None) + table(rows[3:]))) == rows


def test_a_lone_word_above_long_texts_may_be_a_header_named_after_a_label(read):
    content = table(ROWS * 4, ("remark", "good"))
    with pytest.raises(InputError, match="--header or --no-header"):
        read(content)
    assert pairs(read(content, header=True)) == ROWS * 4


def test_a_header_far_down_is_no_example(read):
    assert pairs(read(table(ROWS * 200, None) + table())) == ROWS * 201


def test_texts_with_commas_and_quote_marks_after_an_id_and_a_label(read):
    texts = ['"Up", I said', "fine", 'a 5" screen, or so', "1,000 yuan", "a, b, c", '"no" way']
    rows = [(text, str(at % 2)) for at, text in enumerate(texts)]
    content = "".join(f"{900 + 7 * at},{label},{text}\n" for at, (text, label) in enumerate(rows))
    assert pairs(read(content)) == pairs(read(content, separator=",")) == rows


def test_a_quote_that_breaks_late_in_a_quoted_file(read):
    with pytest.raises(InputError, match="line 120002: a quote mark"):
        read(table(ROWS * 20_000) + '"cut, off')


def test_a_tab_ends_a_fasttext_label(read):
    rows = [(text, f"so {label}") for text, label in ROWS]
    assert pairs(read("".join(f"__label__{label}\t{text}\n" for text, label in rows))) == rows
    titled = "".join(f"__label__{label} {text}\tand more\n" for text, label in ROWS)
    assert [label for _, label in pairs(read(titled))] == [label for _, label in ROWS]


@pytest.mark.parametrize(
    "cells",
    [["['a', 'b']", "[]", "['b']"], ["['a' 'b']", "[]", '["b"]'], ["('a', 'b')", "()", "{'b'}"]],
)
def test_lists_as_python_prints_them(read, cells):
    found = read(table(zip(["x y", "y z", "z x"], cells, strict=True))).examples.labels
    assert list(found) == [["a", "b"], [], ["b"]]


@pytest.mark.parametrize("cells", [["[1, 0, 1]", "[0, 1, 0]"], ["[1. 0. 1.]", "[0. 1. 0.]"]])
def test_vectors_of_0_and_1(read, cells):
    assert list(read(table(zip(["x y", "y z"], cells, strict=True))).examples.labels) == [
        [0, 2],
        [1],
    ]


@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("0.0", "1.0"), ("FALSE", "TRUE"), ("", "x")])
@pytest.mark.parametrize("asked", [None, ("hot", "Late", "4")])
def test_a_column_for_each_tag(read, no, yes, asked):
    marks = [(yes, yes, no), (no, no, no), (no, yes, yes), (yes, no, no), (-1, -1, -1)]
    rows = [(text, *row) for (text, _), row in zip(ROWS, marks, strict=False)]
    reading = read(table(rows, ("text", "hot", "late", "rude")), label_column=asked)
    assert list(reading.examples.labels) == [["hot", "late"], [], ["late", "rude"], ["hot"]]
    assert list(reading.unlabelled) == [ROWS[4][0]]
    assert reading.examples.read_with["label_column"] == ["hot", "late", "rude"]


def test_several_columns_of_names(read):
    content = "text,first,second\nso hot,food,heat\na train,travel,\n"
    labels = read(content, label_column=("first", "second")).examples.labels
    assert list(labels) == [["food", "heat"], ["travel"]]


def test_scores_are_soft_labels(read):
    scores = ["0", "0,25", "1", "0,75"]
    reading = read(table(zip(["a b", "b c", "c d", "d e"], scores, strict=True), delimiter=";"))
    assert reading.examples.labels.targets()[:, 1].tolist() == [0, 0.25, 1, 0.75]
    assert "probability of class 1" in reading.notes[0]


def test_a_test_file_may_spell_its_labels_otherwise(read):
    classes = read(table([("so fine", "Good"), ("so dull", "1")])).examples.labels.classes
    test = read(table([("so fine", "good"), ("so dull", "1.0")])).examples.of_classes(classes)
    assert list(test.labels) == ["Good", "1"]


def test_rows_without_a_label_are_kept_apart(read):
    reading = read(
        table([*ROWS, ("not read yet", ""), ("", ""), ("Total", ""), ("nor this", "#N/A")])
    )
    assert (pairs(reading), list(reading.unlabelled)) == (ROWS, ["not read yet", "nor this"])


def test_a_workbook_is_read_as_it_looks(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "label", "text"], *([None, None, text] for text, _ in ROWS)]:
        book.active.append(row)
    for top, code in (3, 1), (6, 20):
        book.active.cell(top, 2, code).number_format = "000"
        book.active.merge_cells(f"B{top}:B{top + 2}")
    book.save(tmp_path / "book.xlsx")
    labels = read_examples(tmp_path / "book.xlsx", ReadOptions(label_column="1")).examples.labels
    assert list(labels) == ["001"] * 3 + ["020"] * 3


@pytest.mark.parametrize("name", ["{}/1.txt", "{}.txt"])
def test_a_class_named_license(save, tmp_path, name):
    for label in ("billing", "license"):
        save("some words", name.format(label))
    save("Copyright, and all that", "LICENSE.md")
    assert list(read_examples(tmp_path).examples.labels) == ["billing", "license"]


@pytest.mark.parametrize(
    "names", [("train_text.txt", "train_labels.txt"), ("X.txt", "y.txt"), ("seq.in", "label")]
)
def test_texts_and_labels_in_two_files(save, tmp_path, names):
    paths = [save("\n".join(c), n) for c, n in zip(zip(*ROWS, strict=True), names, strict=True)]
    assert pairs(read_examples(tmp_path)) == pairs(read_examples(paths[::-1])) == ROWS
    save("good\nbad\n", names[1])
    with pytest.raises(InputError, match="ends after 2 rows"):
        read_examples(tmp_path)


def test_a_file_of_texts_finds_its_labels(save):
    save("\n".join(label for _, label in ROWS), "test_labels.txt")
    save("odd\n" * 6, "train_labels.txt")
    assert pairs(read_examples(save("\n".join(text for text, _ in ROWS), "test_text.txt"))) == ROWS


def test_other_files_named_labels_are_no_partners(save):
    save("good\nbad\n", "labels.txt")
    assert pairs(read_examples(save(table(delimiter="\t"), "data.txt"))) == ROWS
    both = [save(table(), name) for name in ("first.csv", "more_labels.csv")]
    assert pairs(read_examples(both)) == ROWS * 2


def test_whole_numbers_with_and_without_a_point(read):
    rows = [("so fine", "1"), ("so good", "1.0"), ("so dull", "0.0")]
    assert list(read(table(rows)).examples.labels) == ["1", "1", "0"]


def test_the_splits_of_one_json_file(save):
    path = save(json.dumps({"val": ROWS[:2], "train": ROWS, "test": ROWS[2:]}), "all.json")
    train = read_examples(path)
    assert "'train' of val, train, test" in train.notes[0]
    assert pairs(read_examples(path, like=train)) == ROWS[2:]
    assert pairs(read_examples(path, ReadOptions(split="dev"))) == ROWS[:2]
    with pytest.raises(InputError, match=r"val, train, test.*--split"):
        read_examples(path, ReadOptions().for_model(None))


def test_class_names_from_hugging_face(tmp_path):
    names = {"_type": "ClassLabel", "names": ["bad", "good"]}
    features = {"label": names, "tags": {"_type": "Sequence", "feature": names}}
    columns = {"text": ["so fine", "so dull", "hm"], "label": [1, 0, -1], "tags": [[0, 1], [0], []]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), path := tmp_path / "train.parquet")
    reading = read_examples(path)
    assert (list(reading.examples.labels), list(reading.unlabelled)) == (["good", "bad"], ["hm"])
    tags = read_examples(path, ReadOptions(label_column="tags")).examples.labels
    assert list(tags) == [["bad", "good"], ["bad"], []]


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_folder_of_parquet_parts(save, tmp_path, partitioned):
    for at, (label, part) in enumerate(FRAME.groupby("label")):
        folder, part = (f"label={label}/", part[["text"]]) if partitioned else ("", part)
        save(part.to_parquet(index=False), f"{folder}part-0000{at}-c000.snappy.parquet")
    save("", "_SUCCESS")
    save(b"\0", ".part-00000-c000.snappy.parquet.crc")
    assert sorted(pairs(read_examples(tmp_path))) == sorted(ROWS)
    assert sorted(texts_in(tmp_path)) == sorted(text for text, _ in ROWS)


@pytest.mark.parametrize("column", [pa.array, lambda values: pa.chunked_array([values])])
def test_arrow_arrays(column):
    examples = Examples.of(column(["so fine", "so dull"]), column([["a", "b"], []]))
    assert (examples.texts, list(examples.labels)) == (["so fine", "so dull"], [["a", "b"], []])


def test_a_backslash_that_separates_does_not_also_escape(read):
    rows = [*ROWS, ('"Fresh" fish, they said', "bad")]
    content = "".join(f"{text}\\{label}\n" for text, label in [("text", "label"), *rows])
    assert pairs(read(content, separator="\\")) == rows
