import gzip
import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from conftest import QUICK, SHARED, as_flags, needs_shared, run_python, topic_rows, write_rows

from textcnn_keras import TextClassifier, info, load
from textcnn_keras.cli import COMMANDS
from textcnn_keras.limits import MAX_GRAPH_TOKENS


@pytest.fixture
def data(tmp_path):
    return write_rows(tmp_path / "topics.tsv", *topic_rows(150))


def test_train_predict_evaluate_and_export(textcnn, data, tmp_path):
    test, out = tmp_path / "test.tsv.gz", tmp_path / "model"
    test.write_bytes(
        gzip.compress("label\ttext\nfood\tnoodles\ntech\t电脑\nmusic\tharp\n".encode())
    )
    code, printed, notes = textcnn(
        "train", data, "--test", test, "--out", out, "--json", *as_flags(QUICK)
    )
    result = json.loads(printed)
    assert (code, result["rows"], result["labels"]) == (
        0,
        150,
        {"food": 50, "sport": 50, "tech": 50},
    )
    assert result["test"]["accuracy"] == pytest.approx(2 / 3) and "music" in notes
    assert not list(out.rglob("checkpoint*"))
    report = (tmp_path / "model-report.html").read_text("utf-8")
    assert "Scored on 3 test rows" in report and "<b>66.7%</b>accuracy" in report
    assert f"<b>{result['test']['macro_f1']:.1%}</b>macro F1" in report and "music →" in report
    assert json.loads(textcnn("evaluate", out, test, "--json")[1]) == result["test"]

    (tmp_path / "new.txt").write_bytes("goal\r\n\r\n手机\u2028laptop".encode())
    lines = textcnn("predict", out, tmp_path / "new.txt", "--json")[1].splitlines()
    assert [json.loads(line)["label"] for line in lines][::2] == ["sport", "tech"] and len(
        lines
    ) == 3

    assert textcnn("export", out, "--out", tmp_path / "served" / "1")[0] == 0
    assert (tmp_path / "served" / "1" / "saved_model.pb").exists()


def test_the_report_samples_a_test_file_too_large_for_it(textcnn, data, tmp_path, monkeypatch):
    monkeypatch.setattr("textcnn_keras.data.splits.MAX_VALIDATION_SCORES", 3 * 40)
    out = tmp_path / "model"
    printed = textcnn("train", data, "--test", data, "--out", out, "--json", *as_flags(QUICK))[1]
    assert json.loads(printed)["test"]["rows"] == 150
    assert "Scored on 40 test rows" in (out / "report.html").read_text("utf-8")


def test_a_refused_test_text_does_not_cost_the_model(textcnn, data, tmp_path):
    test = write_rows(tmp_path / "long.tsv", ["goal", "a " * (MAX_GRAPH_TOKENS + 1)], ["a", "b"])
    flags = as_flags(QUICK | {"pooling": "average", "epochs": 1})
    code, _, notes = textcnn("train", data, "--test", test, "--out", tmp_path / "model", *flags)
    assert code == 2 and "shorter texts" in notes
    assert len(load(tmp_path / "model").classes_) == 3


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["train", "absent.csv"], "absent.csv"),
        (["train", "topics.tsv", "--label-column", "mood"], "mood"),
        (["train", "one.tsv"], "two classes"),
        (["train", "topics.tsv", "--dropout", "lots"], "dropout must be"),
        (["train", "topics.tsv", "--out", "."], "Nothing was changed"),
        (["train", "topics.tsv", "--test", "absent.csv"], "absent.csv"),
        (["train", "topics.tsv", "--unlabelled", "one.tsv", "--preset=kim"], "kim"),
        (["predict", ".", "topics.tsv"], "no model"),
        (["evaluate", "absent", "topics.tsv"], "no model"),
        (["export", "topics.tsv"], "no model"),
    ],
    ids=str,
)
def test_bad_input_exits_2_and_changes_nothing(textcnn, data, monkeypatch, arguments, cause):
    monkeypatch.chdir(data.parent)
    write_rows(data.with_name("one.tsv"), topic_rows(9)[0], ["food"] * 9)
    code, printed, notes = textcnn(*arguments)
    assert (code, printed) == (2, "") and cause in notes
    assert sorted(path.name for path in data.parent.iterdir()) == ["one.tsv", "topics.tsv"]


@pytest.mark.parametrize(
    "command", ["train", "cross-validate --folds=2", "suspects --folds=2 --out=found.csv"]
)
def test_labels_that_look_mistyped_get_a_warning(textcnn, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    data = write_rows(tmp_path / "rows.tsv", topic_rows(30)[0], ["fast food", "fast_food"] * 15)
    code, _, notes = textcnn(*command.split(), data, *as_flags(QUICK | {"epochs": 1}))
    assert code == 0 and notes.count("differ only in case") == 1


@pytest.mark.parametrize(
    "waiting, preset, used", [(20, "default", 20), (2, "default", 0), (20, "kim", 0)]
)
def test_rows_with_no_label_yet_teach_if_that_pays(textcnn, tmp_path, waiting, preset, used):
    texts, labels = topic_rows(30 + waiting)
    data = write_rows(tmp_path / "rows.tsv", texts, labels[:30] + [""] * waiting)
    flags = as_flags(QUICK | {"epochs": 1, "preset": preset, "out": tmp_path / "model"})
    assert ("left out" in textcnn("train", data, *flags)[2]) == (not used)
    assert info(tmp_path / "model")["data"]["unlabelled_texts"] == used


def test_help_imports_nothing_heavy():
    done = run_python("-X", "importtime", "-m", "textcnn_keras", "--help")
    assert all(command in done.stdout for command in COMMANDS)
    assert not any(heavy in done.stderr for heavy in ["tensorflow", "numpy", "rich", "filelock"])


def test_two_workers_train_as_one_process_does(data, tmp_path):
    settings = QUICK | {"dropout": 0, "adversarial": 0, "batch_size": 11, "optimizer": "sgd"}
    settings |= {"learning_rate": 0.3, "refit": False}
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}

    def start(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        command = ["-m", "textcnn_keras.train", data, "--out", tmp_path / f"worker{index}"]
        return subprocess.Popen(
            [sys.executable, *command, *as_flags(settings)], env=os.environ | {"TF_CONFIG": config}
        )

    workers = [start(0), start(1)]
    try:
        assert [worker.wait(timeout=180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    texts, labels = topic_rows(150)
    # On the workers' engine, since the Numba one shares the rows out among batches in another way.
    alone = TextClassifier(**settings, engine="keras").fit(texts, labels).predict_proba(texts)
    np.testing.assert_allclose(load(tmp_path / "worker0").predict_proba(texts), alone, atol=5e-3)
    assert not (tmp_path / "worker1").exists()


@needs_shared
def test_learns_trec_from_random_vectors(textcnn, tmp_path):
    train, test = (SHARED / "data" / "trec" / f"{part}.tsv.gz" for part in ("train", "test"))
    printed = textcnn(
        "train", train, "--test", test, "--vectors=random", "--out", tmp_path, "--json"
    )[1]
    assert json.loads(printed)["test"]["accuracy"] >= 0.88


def test_without_out_it_never_replaces_a_model(textcnn, data, model_folder, monkeypatch):
    monkeypatch.chdir(data.parent)
    earlier = shutil.copytree(model_folder, data.parent / "saved_models" / "topics")
    manifest = (earlier / "manifest.json").read_bytes()
    printed = textcnn("train", data, "--json", *as_flags(QUICK))[1]
    assert json.loads(printed)["model"].endswith("topics-2")
    assert (earlier / "manifest.json").read_bytes() == manifest


def test_continues_from_a_model_fitted_on_numbers(textcnn, tmp_path):
    texts, numbers = topic_rows(90)[0], [0, 1, 2] * 30
    TextClassifier(**QUICK).fit(texts, numbers).save(model := tmp_path / "model")
    data = write_rows(tmp_path / "rows.tsv", texts, numbers)
    assert textcnn("train", data, "--start-from", model, "--out", model, "--epochs=1")[0] == 0
    assert load(model).predict(["noodles", "goal"]).tolist() == ["0", "1"]


def test_predict_never_replaces_the_file_on_its_standard_input(model_folder, tmp_path):
    (path := tmp_path / "new.csv").write_text("text,id\ngoal,1\n")
    with path.open() as stream:
        done = run_python(
            "-m", "textcnn_keras", "predict", model_folder, "--out", path, stdin=stream
        )
    assert "is the input file" in done.stderr and path.read_text() == "text,id\ngoal,1\n"


def test_an_unknown_encoding_for_standard_input_is_named(model_folder):
    done = run_python("-m", "textcnn_keras", "predict", model_folder, "--encoding=utf-9", input="a")
    assert done.returncode == 2 and "utf-9" in done.stderr and "Traceback" not in done.stderr


def test_continuing_takes_the_training_split_of_a_json_file(textcnn, model_folder, tmp_path):
    rows = [{"text": text, "label": label} for text, label in zip(*topic_rows(40), strict=True)]
    (path := tmp_path / "splits.json").write_text(
        json.dumps({"test": rows[30:], "train": rows[:30]})
    )
    options = "--start-from", model_folder, "--out", tmp_path / "m", "--epochs=1", "--json"
    assert json.loads(textcnn("train", path, *options)[1])["rows"] == 30


def test_export_refuses_two_destinations(textcnn, model_folder, tmp_path):
    code, _, notes = textcnn("export", model_folder, tmp_path / "a", "--out", tmp_path / "b")
    assert code == 2 and "once" in notes and not list(tmp_path.iterdir())
