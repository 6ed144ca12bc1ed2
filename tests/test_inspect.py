"""The `inspect` command."""

import json
import subprocess
import sys

import pytest

from textcnn_keras.cli import main

TRAIN = """text,label
A fine film,good
a  FINE film,bad
So dull,bad
So dull,bad
,good
Loved it,go_od
No verdict,
"""


@pytest.fixture
def inspect(tmp_path, capsys, monkeypatch):
    """Saves the files given by keyword, and returns the exit code with what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(content, "utf-8")
        with pytest.raises(SystemExit) as end:
            main(["inspect", *arguments])
        return end.value.code, *capsys.readouterr()

    return run


def test_the_audit(inspect):
    test = "label,text\nbad,so dull\nodd,Something new\n"
    code, out, err = inspect("train.csv", "--test", "test.csv", "--json", train=TRAIN, test=test)
    found = json.loads(out)
    assert (code, found["rows"], found["labels"]) == (0, 6, {"bad": 3, "go_od": 1, "good": 2})
    assert (found["empty_texts"], found["duplicates"], found["conflicts"]) == (1, 2, 1)
    assert (found["characters"]["min"], found["characters"]["max"]) == (0, 12)
    assert found["similar_labels"] == [["go_od", "good"]]
    assert found["test"] == {"rows": 2, "overlap": 1, "unseen_labels": ["odd"]}
    assert found["skipped"] == {"no label": 1} and found["unlabelled"] == 1
    assert "text from 'text', label from 'label'" in err


@pytest.mark.parametrize(
    ("rows", "copies"), [("", 0), ("Fine,a\n", 0), ("Fine,a\nfine,b\n", 1)], ids=str
)
def test_empty_texts_are_not_copies_of_each_other(inspect, rows, copies):
    files = {"train": "text,label\n,a\n,b\n  ,a\n" + rows, "test": "text,label\n,a\n"}
    found = json.loads(inspect("train.csv", "--test", "test.csv", "--json", **files)[1])
    assert (found["empty_texts"], found["duplicates"], found["conflicts"]) == (3, copies, copies)
    assert found["test"]["overlap"] == 0
    assert any("different labels: 1 ('Fine')" in line for line in found["warnings"]) == copies


def test_the_report_for_people(inspect):
    _, out, _ = inspect("train.csv", train=TRAIN)
    assert "6 rows, 3 classes" in out
    assert "3  50.0%  bad" in out
    assert "different labels: 1 ('A fine film')" in out


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["a"] * 6, "fewer than two classes"),
        (["a"] * 98 + ["b"] * 2, "'a' has 49 times the rows of 'b'"),
        (["a"] * 6 + ["b"], "under 5 rows: 1 ('b')"),
        (["a", "b", "a|b"], "--label-separator '|'"),
        (["0", "1", "0", "unsure"], "numbers, but for 'unsure'"),
        (["a b", "a_b", "c"], "'a b', 'a_b' differ only"),
    ],
)
def test_doubtful_labels(inspect, labels, warning):
    rows = "".join(f"text {at},{label}\n" for at, label in enumerate(labels))
    assert warning in inspect("train.csv", train="text,label\n" + rows)[1]


def test_the_order_of_several_labels_is_no_conflict(inspect):
    train = "text\tlabel\nsame\ta,b\nsame\tb,a\nother\ta\nother\ta,b\n"
    arguments = "train.csv", "--label-separator", ",", "--separator", "tab", "--json"
    found = json.loads(inspect(*arguments, train=train)[1])
    assert (found["multi_label"], found["labels"], found["conflicts"]) == (
        True,
        {"a": 4, "b": 3},
        1,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "no file absent.csv"),
        (["train.csv", "--text-column", "body"], "no column 'body'"),
        (["train.csv", "--dataset", "sample"], "not both"),
    ],
)
def test_bad_input_exits_2(inspect, arguments, message):
    code, out, err = inspect(*arguments, train=TRAIN)
    assert (code, out) == (2, "")
    assert message in err


def test_the_sample_is_inspected_without_tensorflow():
    command = [sys.executable, "-X", "importtime", "-m", "textcnn_keras", "inspect", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["rows"] == 1600
    assert "tensorflow" not in done.stderr


def test_a_label_cannot_send_escape_codes_to_the_terminal(textcnn, tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,label\n" + "soup,a\bb\ngoal,c\n" * 9)
    code, printed, _ = textcnn("inspect", path)
    assert code == 0 and "a b" in printed and "\b" not in printed


@pytest.mark.parametrize("other_column, code", [("id", 0), ("label", 2)])
def test_a_later_file_may_call_its_label_column_label(textcnn, tmp_path, other_column, code):
    first, later = tmp_path / "first.csv", tmp_path / "later.csv"
    first.write_text(f"text,Queue,{other_column}\n" + "hot soup,food,1\na goal,sport,2\n" * 9)
    later.write_text("text,label\n" + "cold soup,food\nno goal,sport\n" * 9)
    assert textcnn("inspect", first, "--test", later, "--label-column=Queue")[0] == code
