"""The `predict` command's reading and writing, with a model that counts keywords."""

import csv
import io
import json
import os
import sys
from datetime import datetime
from threading import Thread
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from textcnn_keras.cli import main


class KeywordModel:
    classes_ = np.array(["food", "sport", "旅行"])
    multi_label = False

    trained = SimpleNamespace(read_with=None)

    def predict_proba(self, texts):
        if "explode" in texts:
            raise OSError("No space left on device")
        counts = [[1 + 7 * (word in text) for word in ("soup", "goal", "酒店")] for text in texts]
        return np.float32(counts) / np.float32(10)

    tokenizer, score_tokens = SimpleNamespace(encode=list), predict_proba

    def abstained(self, probabilities, threshold=None):
        return probabilities.max(axis=1) < (threshold or 0)

    def decide(self, probabilities, threshold=None):
        if self.multi_label:
            return [self.classes_[row >= (threshold or 0.5)].tolist() for row in probabilities]
        labels = self.classes_[probabilities.argmax(axis=1)]
        return np.where(self.abstained(probabilities, threshold), None, labels)


@pytest.fixture
def model(monkeypatch, tmp_path):
    model = KeywordModel()
    monkeypatch.setitem(sys.modules, "textcnn_keras.loading", SimpleNamespace(load=lambda _: model))
    monkeypatch.chdir(tmp_path)
    return model


@pytest.fixture
def predict(model, tmp_path, capsys, monkeypatch):
    """Predicts `content` from the file `name`, or from standard input for "-"."""

    def run(content, name, *arguments, code=0):
        content = content.encode() if isinstance(content, str) else content
        if name == "-":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        else:
            (tmp_path / name).write_bytes(content)
        with pytest.raises(SystemExit) as end:
            main(["predict", "model", name, *arguments])
        out, err = capsys.readouterr()
        assert end.value.code == code, err
        run.notes = err
        return err if code else out

    return run


def objects(out):
    return [json.loads(line) for line in out.split("\n")[:-1]]


@pytest.mark.parametrize("name", ["texts.txt", "-"])
def test_one_result_for_each_line(predict, name):
    content = "a goal, at last\r\n\r\nx\u2028y\x85 酒店\n \nsome\rsoup"
    assert predict(content, name).splitlines() == [
        "sport\t0.8000",
        "food\t0.1000",
        "旅行\t0.8000",
        "food\t0.1000",
        "food\t0.8000",
    ]
    assert objects(predict(content, name, "--json"))[2] == {"label": "旅行", "probability": 0.8}
    assert predict("", name) == ""


def test_order_is_kept_across_chunks(predict):
    lines = ["soup " * 9, "goal " * 9, "酒店" * 9] * 12_000
    assert predict("\n".join(lines), "many.txt").split()[::2] == ["food", "sport", "旅行"] * 12_000


def test_each_line_is_answered_before_the_next_comes(model, monkeypatch):
    (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
    answers = []

    def converse():
        with os.fdopen(our_out, "wb", 0) as questions, os.fdopen(our_in, "rb") as replies:
            for text in (b"goal\n", b"soup\n"):
                questions.write(text)
                answers.append(replies.readline())

    with os.fdopen(their_in) as stdin, os.fdopen(their_out, "w") as stdout:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stdout", stdout)
        threads = [
            Thread(
                target=pytest.raises, args=(SystemExit, main, ["predict", "model"]), daemon=True
            ),
            Thread(target=converse, daemon=True),
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(10)
        monkeypatch.undo()
    assert answers == [b"sport\t0.8000\n", b"food\t0.8000\n"]


def test_top_k_and_threshold(predict):
    sure, unsure = objects(predict("goal\nhm", "-", "--json", "--top-k", "9", "--threshold", ".5"))
    assert [place["label"] for place in sure["top"]] == ["sport", "food", "旅行"]
    assert (sure["label"], unsure["label"], unsure["probability"]) == ("sport", None, 0.1)
    assert predict("goal", "-", "--top-k", "2") == "sport\t0.8000\tfood\t0.1000\n"
    assert predict("hm", "-", "--threshold", "0.5") == "\t0.1000\n"


def test_several_labels(predict, model):
    model.multi_label = True
    assert objects(predict("hm\nsoup goal", "-", "--json")) == [
        {"label": [], "probability": []},
        {"label": ["food", "sport"], "probability": [0.8, 0.8]},
    ]
    assert predict("soup goal", "-") == "food,sport\t0.8000,0.8000\n"
    predict("hm\nsoup goal", "-", "--out", "out.parquet")
    assert list(map(list, pd.read_parquet("out.parquet").label)) == [[], ["food", "sport"]]


TABLE = 'id,text,label\n007,"a goal,\nat last",old\n008,,\n009,酒店,old\n'
READERS = {
    "csv": lambda path: pd.read_csv(path, dtype=str),
    "tsv": lambda path: pd.read_csv(path, dtype=str, sep="\t"),
    "jsonl": lambda path: pd.read_json(path, dtype=False, lines=True),
    "json": lambda path: pd.read_json(path, dtype=False),
    "xlsx": lambda path: pd.read_excel(path, engine="openpyxl", dtype=str),
    "parquet": pd.read_parquet,
}


@pytest.mark.parametrize("ending", READERS)
def test_a_table_keeps_its_columns(predict, ending):
    predict(TABLE, "in.csv", "--out", f"new/out.{ending}")
    found = READERS[ending](f"new/out.{ending}").fillna("")
    assert found.astype({"predicted_probability": float}).to_dict("list") == {
        "id": ["007", "008", "009"],
        "text": ["a goal,\nat last", "", "酒店"],
        "label": ["old", "", "old"],
        "predicted_label": ["sport", "food", "旅行"],
        "predicted_probability": [0.8, 0.1, 0.8],
    }


@pytest.mark.parametrize("name", ["in.csv", "-"])
def test_a_table_on_standard_output(predict, name):
    assert predict("id,text\n1,goal\n", name).split() == [
        "id,text,label,probability",
        "1,goal,sport,0.8",
    ]
    labels = [answer["label"] for answer in objects(predict(TABLE, name, "--json"))]
    assert labels == ["sport", "food", "旅行"]


def test_types_survive(predict):
    frame = pd.DataFrame({"text": ["goal"], "sent": [datetime(2024, 5, 1)], "n": np.int8([3])})
    predict(frame.to_parquet(), "in.parquet", "--out", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[frame.columns], frame)
    predict(frame.to_parquet(), "in.parquet", "--out", "out.xlsx")
    assert next(openpyxl.load_workbook("out.xlsx").active.iter_rows(2, values_only=True))[:3] == (
        "goal",
        datetime(2024, 5, 1),
        3,
    )


def test_text_never_becomes_a_formula(predict, tmp_path):
    texts = ["=1+1", "+SUM(A1)", "@name", "-x", "{=A1}", "-1.5"]
    predict("\n".join(texts), "in.txt", "--out", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in texts]
    predict("\n".join(texts), "in.txt", "--out", "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts[:4]] + texts[4:]


def test_the_formula_guard_counts_and_can_be_turned_off(predict, model):
    model.classes_ = np.array(["+", "-", "+/-"])
    content = "id,text\n-A12,@bank goal\n"
    assert predict(content, "in.csv").splitlines()[1] == "'-A12,'@bank goal,-,0.8"
    assert "leading ': 2." in predict.notes and "--no-formula-guard" in predict.notes
    assert (
        predict(content, "in.csv", "--no-formula-guard").splitlines()[1] == "-A12,@bank goal,-,0.8"
    )
    assert "leading" not in predict.notes


@pytest.mark.parametrize("orient", ["index", "columns", "split"])
def test_json_keys_stay_with_their_rows(predict, orient):
    frame = pd.DataFrame({"text": ["goal", "soup"]}, ["T-7", "T-3"])
    predict(frame.to_json(orient=orient), "in.json", "--out", "out.json")
    assert pd.read_json("out.json").set_index("index").label.to_dict() == {
        "T-7": "sport",
        "T-3": "food",
    }


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(100, 102, name="ticket"), pd.RangeIndex(5, 9, 2), pd.Index(["b", "a"])]
)
def test_a_parquet_index_stays(predict, index):
    frame = pd.DataFrame({"text": ["goal", "soup"]}, index)
    predict(frame.to_parquet(), "in.parquet", "--out", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[["text"]], frame)
    assert predict(frame.to_parquet(), "in.parquet").split()[1] == f"goal,{index[0]},sport,0.8"


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_timestamps_stay_dates_in_excel(predict, zone):
    sent = pd.to_datetime(["2024-05-01 09:30"]).as_unit("ns").tz_localize(zone)
    predict(pd.DataFrame({"text": ["goal"], "sent": sent}).to_parquet(), "-", "--out", "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == datetime(2024, 5, 1, 9, 30)


@pytest.mark.parametrize("separator", ["\t", ","])
def test_two_stray_quote_marks_swallow_no_rows(predict, separator):
    content = 'id;text\nT1;"a goal\nT2;soup\nT3;a goal of 5"\nT4;soup\n'.replace(";", separator)
    labels = [answer["label"] for answer in objects(predict(content, "in.csv", "--json"))]
    assert labels == ["sport", "food"] * 2


def test_csv_from_windows_opens_in_excel_again(predict, tmp_path):
    predict(TABLE.encode("gbk"), "in.csv", "--out", "out.csv", "--encoding", "gbk")
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufeffid,")


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("explode", "out.csv", "No space left"),
        ("a" * 40_000, "out.xlsx", "does not fit in Excel"),
        ("soup", "out.doc", ".parquet"),
        ("soup", "in.txt", "is the input file"),
    ],
    ids=["full disk", "long cell", "unknown ending", "same file"],
)
def test_a_failed_run_destroys_nothing(predict, tmp_path, content, out, message):
    (tmp_path / out).write_text(content)
    assert message in predict(content, "in.txt", "--out", out, code=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "in.txt": content,
        out: content,
    }
