"""What to label next, and the way from that table back to training."""

import csv
import doctest
import json
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from shutil import copytree

import pandas as pd
import pytest
from conftest import multi_label_rows, run_python, topic_rows

from textcnn_keras import InputError, load, suggest
from textcnn_keras.data.reading import ReadOptions, read_examples
from textcnn_keras.selection import suggestions
from textcnn_keras.store import MANIFEST

CLEAR = topic_rows(200, seed=1)[0]
MIXED = [f"{a} and {b}" for a in ("goal", "足球") for b in ("laptop", "noodles", "手机")]
FORMATS = {
    "csv": (pd.read_csv, pd.DataFrame.to_csv),
    "xlsx": (partial(pd.read_excel, engine="openpyxl"), pd.DataFrame.to_excel),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
    "jsonl": (
        lambda path: pd.read_json(path, lines=True),
        lambda table, path, index: table.to_json(path, orient="records", lines=True),
    ),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def fill(path, column, labels):
    header, *rows = read(path)
    for row, label in zip(rows, labels, strict=False):
        row[header.index(column)] = label
    write(path, [header, *rows])


def remembering(model_folder, first, options):
    """A copy of a saved model, as if it had been trained on the file `first`."""
    copytree(model_folder, "model")
    manifest = json.loads((path := Path("model", MANIFEST)).read_text("utf-8"))
    manifest["read_with"] = read_examples(first, options).examples.read_with
    path.write_text(json.dumps(manifest), "utf-8")
    return "model"


def test_uncertain_texts_come_first_from_any_form_of_model_and_texts(fitted, model_folder):
    texts = [*CLEAR, *MIXED]
    chosen = suggest(fitted, texts, 10)
    top_two = [[p for _, p in row] for row in fitted.top_k(texts, 2)]
    margins = [top_two[at][0] - top_two[at][1] for at in chosen]
    assert margins == sorted(margins) and texts[chosen[0]] in MIXED
    assert len(set(chosen)) == 10 and {type(at) for at in chosen} == {int}
    assert suggest(load(model_folder), iter(texts), 10) == chosen
    assert suggest(str(model_folder), pd.Series(texts, range(len(texts), 0, -1)), 10) == chosen


def test_near_copies_do_not_crowd_out_other_texts(fitted):
    texts = [f"goal and laptop zzqx{n}" for n in range(12)] + ["noodles", "won the match"]
    assert {12, 13} < set(suggest(fitted, texts, 3))
    assert len(set(suggest(fitted, texts, 8))) == 8


def test_no_blanks_or_copies_across_chunks(fitted):
    texts = chain(["", " \n", "goal laptop"], repeat("GOAL  laptop", 40_000), ["noodles"])
    assert sorted(suggest(fitted, texts, 5)) == [2, 40_003]
    assert suggest(fitted, [], 5) == []


def test_many_are_chosen_in_parts(fitted):
    assert len(set(suggest(fitted, topic_rows(900, seed=2)[0], 501))) == 501


def test_texts_that_were_trained_on_come_last(fitted):
    learnt = topic_rows(300)[0]
    new = ["noodles noodles tasty soup", "goal goal won the match", "laptop laptop new chip"]
    chosen = suggest(fitted, learnt + new, 300)
    assert max(chosen.index(at) for at in (300, 301, 302)) < 40


def test_multi_label(fitted_multi_label):
    texts = multi_label_rows(200, seed=1)[0]
    gaps = abs(fitted_multi_label.predict_proba(texts) - fitted_multi_label.predictor_.thresholds)
    chosen = suggest(fitted_multi_label, texts, 10)
    assert len(chosen) == 10 and gaps.min(1)[chosen].mean() < gaps.min(1).mean()


@pytest.mark.parametrize(("texts", "n"), [("goal", 1), (["goal", None], 1), (["goal"], 0)])
def test_bad_arguments(fitted, texts, n):
    with pytest.raises(InputError):
        suggest(fitted, texts, n)


def test_docstring_example(fitted):
    assert doctest.testmod(suggestions, extraglobs={"clf": fitted}) == (0, 1)


@pytest.mark.parametrize("ending", FORMATS)
def test_a_partly_filled_table_is_read_with_only_those_labels(ending, textcnn, model_folder):
    write("pool.csv", [["id", "body", "channel"], *([n, t, "mail"] for n, t in enumerate(CLEAR))])
    textcnn("predict", model_folder, "pool.csv", "--out", "guessed.csv", "--top-k", 2)
    out, (read_table, write_table) = f"next.{ending}", FORMATS[ending]
    assert textcnn("suggest", model_folder, "guessed.csv", "-n", 20, "--out", out)[0] == 0
    table = read_table(out)
    kept = ["id", "text", "channel", "probability", "probability_2"]
    assert list(table) == [*kept, "label", "pool_index"]
    assert list(table["pool_index"]) == [int(n) for n in table["id"]]
    assert [CLEAR[int(n)] for n in table["id"]] == list(table["text"])
    code, _, error = textcnn("train", out)
    assert code == 2 and "no labelled rows" in error

    table["label"] = ["food", "tech", *[None] * 18]
    write_table(table, out, index=False)
    examples = read_examples(out).examples
    assert (list(examples.texts), list(examples.labels)) == ([*table["text"][:2]], ["food", "tech"])


@pytest.mark.parametrize("plain_lines", [False, True])
@pytest.mark.parametrize(
    ("header", "options", "label"),
    [
        (["review", "note", "sentiment"], ReadOptions(), "sentiment"),
        (["betreff", "rest", "queue"], ReadOptions(("betreff", "rest"), "queue"), "queue"),
        (None, ReadOptions(("1",), "3"), "label"),
        (None, ReadOptions(("1", "2"), "3"), "label"),
    ],
)
def test_it_trains_after_the_first_file(header, options, label, plain_lines, textcnn, model_folder):
    rows = [[text, "", name] for text, name in zip(*topic_rows(30), strict=True)]
    model = remembering(model_folder, write("first.csv", [header] * bool(header) + rows), options)
    if plain_lines:
        Path(pool := "pool.txt").write_text("\n".join(CLEAR), "utf-8")
    else:
        pool = write("pool.csv", [header] * bool(header) + [[t, "", "old"] for t in CLEAR])
    assert textcnn("suggest", model, pool, "-n", 20, "--out", "next.csv")[0] == 0
    assert len(read_examples(["first.csv", "next.csv"], options).examples) == 30
    fill("next.csv", label, ["music", "art"])
    both = read_examples(["first.csv", "next.csv"], options).examples
    assert both.labels[30:] == ["music", "art"] and set(both.texts[30:]) < set(CLEAR)
    assert list(read_examples("next.csv", options).examples.labels) == ["music", "art"]


def test_a_header_of_unfamiliar_names_is_not_read_as_a_row(textcnn, model_folder):
    first = write("first.csv", [["betreff", "queue"], *zip(*topic_rows(30), strict=True)])
    Path("pool.txt").write_text("\n".join(CLEAR), "utf-8")
    model = remembering(model_folder, first, ReadOptions())
    printed = textcnn("suggest", model, "pool.txt", "-n", 8, "--out", "next.csv")[1]
    assert "train next.csv --text-column=betreff --label-column=queue" in printed
    fill("next.csv", "queue", "abcd")
    assert list(read_examples("next.csv").examples.labels) == [*"abcd"]


def test_unfilled_rows_of_a_multi_label_table_are_skipped(textcnn, fitted_multi_label):
    fitted_multi_label.save("model")
    Path("pool.txt").write_text("\n".join(CLEAR), "utf-8")
    assert "--label-separator=," in textcnn("suggest", "model", "pool.txt", "--out", "next.csv")[1]
    fill("next.csv", "label", ["food,tech", ""])
    labels = read_examples("next.csv", ReadOptions(label_separator=",")).examples.labels
    assert list(labels) == [["food", "tech"], []]


def test_a_column_for_each_tag_is_filled_in_as_in_training(textcnn, fitted_multi_label):
    fitted_multi_label.save("tagger")
    first = write("first.csv", [["text", "food", "tech"], ["hot soup", 1, 0], ["a chip", 0, 1]])
    Path("pool.txt").write_text("\n".join(CLEAR), "utf-8")
    model = remembering("tagger", first, ReadOptions())
    assert textcnn("suggest", model, "pool.txt", "--out", "next.csv")[0] == 0
    fill("next.csv", "food", "10")
    fill("next.csv", "tech", "10")
    both = read_examples([first, "next.csv"], ReadOptions(label_column=("food", "tech")))
    assert both.examples.labels[2:] == [["food", "tech"], []]


def test_texts_are_not_formulas(textcnn, model_folder):
    Path("pool.txt").write_text("=1+goal\n")
    for out in "next.csv", "next.xlsx":
        textcnn("suggest", model_folder, "pool.txt", "--out", out)
    assert read("next.csv")[1] == ["'=1+goal", "", "0"]
    fill("next.csv", "label", ["sport"])
    assert list(read_examples("next.csv").examples.texts) == ["=1+goal"]
    assert list(pd.read_excel("next.xlsx", engine="openpyxl")["text"]) == ["=1+goal"]


def test_standard_input_needs_no_tensorflow_and_is_never_overwritten(textcnn, model_folder):
    pool = write("pool.csv", [["id", "text"], *enumerate(CLEAR)])
    command = ["-X", "importtime", "-m", "textcnn_keras", "suggest", model_folder, "-n", 5, "--out"]
    with Path(pool).open() as stream:
        assert "is the input file" in run_python(*command, pool, stdin=stream).stderr
        assert "tensorflow" not in run_python(*command, "next.csv", stdin=stream).stderr
    assert textcnn("suggest", model_folder, pool, "--out", pool)[0] == 2
    assert (len(read(pool)), len(read("next.csv"))) == (201, 6)


def test_an_empty_pool_is_refused(textcnn, model_folder):
    Path("pool.txt").write_text("\n \n")
    assert "no texts" in textcnn("suggest", model_folder, "pool.txt", "--out", "next.csv")[2]
    assert not Path("next.csv").exists()


@pytest.mark.parametrize("label, code", [("", 0), ("food", 2)])
def test_a_sheet_is_replaced_only_while_nobody_has_filled_it_in(textcnn, model_folder, label, code):
    pool = write("pool.csv", [["id", "text"], *enumerate(CLEAR)])
    write("next.csv", [["text", "label", "pool_index"], ["soup", label, 0], ["goal", "", 1]])
    assert textcnn("suggest", model_folder, pool, "-n", 5, "--out", "next.csv")[0] == code
    assert len(read("next.csv")) == (3 if label else 6)
