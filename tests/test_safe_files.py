"""No command loses a file, leaves one behind, or puts private text where it will be shipped."""

import json
import os
import pickle
import shutil
import signal
import stat
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import QUICK, as_flags, run_python, topic_rows, write_rows

from textcnn_keras import InputError, TextClassifier, load
from textcnn_keras.backend import tf
from textcnn_keras.quiet import silenced

FLAGS = as_flags(QUICK | {"epochs": 2})
FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(model_folder):
    return shutil.copytree(model_folder, Path("model"))


@pytest.fixture
def two_files():
    """Two data sets whose files have one name."""
    texts, labels = topic_rows(60)
    for name in ("en", "sms"):
        Path(name).mkdir()
        write_rows(Path(name, "train.tsv"), texts, [f"{name} {label}" for label in labels])
    return "en/train.tsv", "sms/train.tsv"


def after_training(monkeypatch, action):
    """Calls `action` once, when the next run has trained and not yet saved."""
    fit = TextClassifier.fit_examples

    def fit_and_act(*arguments, **options):
        monkeypatch.setattr(TextClassifier, "fit_examples", fit)
        fitted = fit(*arguments, **options)
        action()
        return fitted

    monkeypatch.setattr(TextClassifier, "fit_examples", fit_and_act)


def fail(*arguments, **options):
    raise RuntimeError("out of luck")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def modes(folder):
    return {stat.S_IMODE(p.stat().st_mode) for p in contents(folder) if ".textcnn" not in p.parts}


def test_overlapping_runs_each_get_a_folder(textcnn, two_files, monkeypatch):
    after_training(monkeypatch, lambda: textcnn("train", two_files[1], *FLAGS))
    assert textcnn("train", two_files[0], *FLAGS)[0] == 0
    first_classes = [load(f"saved_models/{name}").classes_[0] for name in ("train", "train-2")]
    assert first_classes == ["en food", "sms food"]


def test_a_second_run_into_a_named_folder_is_refused(textcnn, two_files, monkeypatch):
    second = []
    after_training(monkeypatch, lambda: second.extend(textcnn("train", two_files[1], "--out=m")))
    assert textcnn("train", two_files[0], "--out=m", *FLAGS)[0] == 0
    assert second[0] == 2 and "Another run" in second[2] and load("m").classes_[0] == "en food"


def test_a_save_into_another_processs_run_is_refused(textcnn, two_files, fitted, monkeypatch):
    Path("clf.pickle").write_bytes(pickle.dumps(fitted))
    program, saves = "import pickle; pickle.load(open('clf.pickle', 'rb')).save('m')", []
    after_training(monkeypatch, lambda: saves.append(run_python("-c", program)))
    assert textcnn("train", two_files[0], "--out=m", *FLAGS)[0] == 0
    assert "InputError: Another run is training" in saves[0].stderr


def test_an_interrupted_run_keeps_its_folder_and_resumes(textcnn, two_files, monkeypatch):
    after_training(monkeypatch, fail)
    with pytest.raises(RuntimeError):
        textcnn("train", two_files[0], *FLAGS, "--verbose")
    assert "train-2" in textcnn("train", two_files[1], *FLAGS)[1]
    assert "resuming" in textcnn("train", two_files[0], *FLAGS, "--verbose")[2].lower()
    assert load("saved_models/train").classes_[0] == "en food"
    assert {path.name for path in contents("saved_models/train/.textcnn")} <= {"lock"}


@pytest.mark.parametrize(
    "format, name",
    [("onnx", "model.onnx"), ("litert", "model.tflite"), ("savedmodel", "saved_model.pb")],
)
def test_export_leaves_another_tools_model(fitted, format, name):
    Path(name).write_text("someone's graph")
    Path("tokenizer.json").write_text('{"model": {}}')
    before = contents(".")
    with pytest.raises(InputError, match="Nothing was changed"):
        fitted.export(".", format)
    assert contents(".") == before


@posix_only
def test_export_replaces_only_its_own_files_and_keeps_their_modes(fitted):
    fitted.export("out", "litert")
    for path in contents("out"):
        path.chmod(0o600)
    fitted.export("out", "litert")
    assert modes("out") == {0o600}
    Path("out/labels.json").write_text('["mine"]')
    with pytest.raises(InputError, match="Nothing was changed"):
        fitted.export("out", "litert")


@posix_only
def test_saving_again_keeps_extra_assets_and_modes(fitted_multi_label, folder):
    (warm_up := folder / "savedmodel/1/assets.extra/requests").parent.mkdir()
    warm_up.write_text("mine")
    for path in contents(folder):
        path.chmod(0o600)
    (folder / "savedmodel/1").chmod(0o700)
    fitted_multi_label.save(folder)
    assert warm_up.read_text() == "mine" and modes(folder) == {0o600}
    assert stat.S_IMODE((folder / "savedmodel/1").stat().st_mode) == 0o700


def test_the_folder_and_its_exports_quote_no_text_and_no_path(textcnn, tmp_path):
    (vectors := tmp_path / "acme-merger" / "words.txt").parent.mkdir()
    vectors.write_text("goal 1 0\nlaptop 0 1\n")
    data = write_rows(Path("rows.tsv"), *topic_rows(90))
    test = write_rows(Path("test.tsv"), ["goal by Zebulon", "laptop"], ["food", "Zebulon wrote"])
    shutil.copytree(FORMAT_1, "ship/model")
    Path("ship/model/report.html").write_text("Zebulon")
    textcnn("train", data, "--test", test, "--out=ship/model", *FLAGS, "--vectors", vectors)
    textcnn("export", "ship/model", "ship/small", "--format=litert")
    shipped = b"".join((contents("ship/model") | contents("ship/small")).values())
    for private in ("Zebulon", "acme-merger", tmp_path, Path(__file__).parents[1], "phrases</h2>"):
        assert os.fsencode(private) not in shipped
    assert "Confusion matrix" in Path("ship/model/report.html").read_text("utf-8")
    assert "Zebulon" in Path("ship/model-report.html").read_text("utf-8")


@posix_only
def test_the_full_report_is_private_and_replaces_only_its_like(fitted):
    Path("model-report.html").write_text("mine")
    fitted.save("model")
    fitted.save("model")
    mine, ours = sorted(Path().glob("*.html"), key=lambda path: len(path.name))
    assert mine.read_text() == "mine" and fitted.report().html in ours.read_text("utf-8")
    assert stat.S_IMODE(ours.stat().st_mode) == 0o600


@posix_only
@pytest.mark.parametrize(
    "command, stop", [("train -", "SIGTERM"), ("train -", "SIGKILL"), ("predict", "SIGHUP")]
)
def test_a_stopped_command_leaves_no_copy_of_the_data(model_folder, tmp_path, command, stop):
    arguments = [model_folder, "--out=labelled.xlsx"] if command == "predict" else []
    with subprocess.Popen(
        [sys.executable, "-m", "textcnn_keras", *command.split(), *arguments],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as run:
        run.stdin.write((b"private words " * 50 + b"\n") * 3000)  # returns once most is read
        run.send_signal(getattr(signal, stop))
        assert run.wait() == -getattr(signal, stop)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_every_command_prints_under_any_code_page(encoding):
    texts, labels = topic_rows(30, cues={"美食": ["好吃"], "体育": ["足球"]})
    write_rows(Path("评论.tsv"), texts, labels)
    commands = [
        ["inspect", "评论.tsv"],
        ["train", "评论.tsv", "--test=评论.tsv", "--out=模型", *FLAGS],
        ["evaluate", "模型", "评论.tsv"],
        ["explain", "模型", "足球"],
        ["explain", "模型", "--phrases=评论.tsv"],
        ["predict", "模型", "评论.tsv"],
        ["suspects", "评论.tsv", "--folds=2", "--out=可疑.csv", *FLAGS],
        ["export", "模型", "导出"],
    ]
    program = f"""
from textcnn_keras.cli import main
for command in {commands!a}:
    try:
        main(command)
    except SystemExit as stop:
        assert not stop.code
"""
    done = run_python("-c", program, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert done.returncode == 0, done.stderr
    assert "体育" in done.stdout and "导出" in done.stdout


def test_the_model_survives_a_savedmodel_that_fails(textcnn, two_files, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tf.saved_model, "save", fail)
        code, printed, notes = textcnn("train", two_files[0], "--out", folder, *FLAGS)
    assert code == 2 and "textcnn export" in notes and "textcnn_keras predict" in printed
    assert load(folder).classes_[0] == "en food" and not contents(folder / "savedmodel")
    assert textcnn("export", folder, folder / "savedmodel/1")[0] == 0


def test_the_model_survives_a_report_that_fails(fitted, fitted_multi_label, monkeypatch, capsys):
    fitted.save("model")
    monkeypatch.setattr("jinja2.Template.render", fail)
    fitted_multi_label.save("model")
    assert load("model").multi_label and "out of luck" in capsys.readouterr().err
    assert not list(Path().rglob("*.html"))


@pytest.mark.parametrize("name", ["reviews [2024]", "评论 *?"])
def test_the_savedmodel_works_under_awkward_paths(fitted, name, monkeypatch):
    def save_as_on_windows(module, path, *arguments, save=tf.saved_model.save):
        return save(module, path, *arguments) if path.isascii() else fail()

    monkeypatch.setattr(tf.saved_model, "save", save_as_on_windows)
    fitted.save(name)
    fitted.export(f"{name}/small", max_size="400kB")
    texts = topic_rows(9)[0]
    for inner in ("savedmodel/1", "small"):
        served = tf.saved_model.load(f"{name}/{inner}")
        answer = served.signatures["serving_default"](text=tf.constant(texts))
        assert answer["label"].numpy().astype(str).tolist() == fitted.predict(texts).tolist()
        assert len(served.signatures["classes"]()["classes"]) == 3


def test_the_default_folder_has_a_plain_name(textcnn):
    data = write_rows(Path("reviews [2024].tsv"), *topic_rows(30))
    printed = textcnn("train", data, "--json", *FLAGS)[1]
    assert Path(json.loads(printed)["model"]).name == "reviews 2024"


@pytest.mark.parametrize("original", ["format 1", "current"])
@pytest.mark.parametrize(
    "field, value",
    [
        *(("temperature", value) for value in (0, None, -1, "1", float("nan"), [1])),
        *(("thresholds", value) for value in ([0.5], None, "abc")),
        *(("classes", value) for value in (None, "abc", [None, 1, 2], ["a", "a", "b"])),
        ("multi_label", None),
        ("priors", [2, 0, 0]),
        ("indicator", "no"),
        ("min_confidence", 2),
        ("read_with", {"text_columns": [1]}),
        ("read_with", ["text"]),
        ("settings", None),
        ("weights", None),
    ],
    ids=str,
)
def test_a_damaged_manifest_is_refused(model_folder, original, field, value):
    shutil.copytree(model_folder if original == "current" else FORMAT_1, "model")
    manifest = Path("model/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {field: value}))
    with pytest.raises(InputError, match="damaged"):
        load("model")


def test_damage_to_format_1_weights_is_refused_or_harmless():
    """They have only their archive's checksums."""
    folder = shutil.copytree(FORMAT_1, Path("model"))
    [path], texts = folder.glob("weights-*"), topic_rows(9)[0]
    whole, expected = path.read_bytes(), load(folder).predict_proba(texts)
    with zipfile.ZipFile(path) as archive:
        places = [*range(180), *range(archive.start_dir, archive.start_dir + 130)]
    for place in [*places, *range(len(whole) - 22, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x21]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(load(folder).predict_proba(texts), expected)
        except InputError as error:
            assert "damaged" in str(error)


@pytest.mark.parametrize("spoil", [lambda array: array * np.nan, lambda array: array.astype(str)])
def test_weights_that_are_not_numbers_are_refused(spoil):
    folder = shutil.copytree(FORMAT_1, Path("model"))
    [path] = folder.glob("weights-*")
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {"head/1": spoil(arrays["head/1"])})
    with pytest.raises(InputError, match="damaged"):
        load(folder)


def test_standard_error_survives_silencing_in_two_threads(capfd):
    entered, may_leave = threading.Event(), threading.Event()

    def overlap():
        with silenced():
            entered.set()
            may_leave.wait()

    with silenced():
        (other := threading.Thread(target=overlap)).start()
        entered.wait()
    may_leave.set()
    other.join()
    os.write(2, b"heard")
    assert capfd.readouterr().err == "heard"
