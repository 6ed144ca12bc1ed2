"""What the commands say of a model is no better than the model."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import QUICK, as_flags, multi_label_rows, topic_rows, write_rows

from textcnn_keras.data.examples import Examples
from textcnn_keras.loading import predictor_for
from textcnn_keras.metrics import evaluate
from textcnn_keras.report.shortcomings import shortcomings


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_useless_model_is_called_one(textcnn):
    texts = [*topic_rows(190, cues={"a": ["goal"]})[0], *["laptop laptop"] * 10]
    data = write_rows(Path("rows.tsv"), texts, ["usual"] * 190 + ["rare"] * 10)
    flags = as_flags(QUICK | {"class_weight": "rare=0", "dev_fraction": 0})
    printed = textcnn("train", data, "--test", data, "--out=m", *flags)[1]
    result = json.loads(textcnn("train", data, "--test", data, "--out=m", "--json", *flags)[1])
    evaluated = textcnn("evaluate", "m", data)[1]
    page = Path("m/report.html").read_text("utf-8")
    for said in (printed, " ".join(result["warnings"]), evaluated, page):
        assert "never finds rare (0 of 10)" in said and "--class-weight balanced" in said
        assert "no better than always predicting the commonest label" in said


def test_a_model_that_trails_the_baseline_says_so(textcnn):
    data = write_rows(Path("rows.tsv"), *topic_rows(150))
    flags = as_flags(QUICK | {"epochs": 1, "learning_rate": 1e-7})
    assert "trails the baseline" in textcnn("train", data, "--test", data, *flags)[1]


def test_a_good_model_gets_no_warning(textcnn, model_folder):
    for labels in (["food", "sport"], ["food"]):
        data = write_rows(Path("rows.tsv"), ["noodles", "goal"][: len(labels)], labels)
        assert "Warning" not in textcnn("evaluate", model_folder, data)[1]


def test_without_held_out_rows_there_is_no_score(textcnn):
    data = write_rows(Path("rows.tsv"), *topic_rows(30))
    printed = textcnn("train", data, "--dev-fraction=0", *as_flags(QUICK))[1]
    assert "no score" in printed and "accuracy" not in printed and "F1" not in printed


def test_micro_f1_is_the_headline_of_every_multi_label_score(textcnn):
    texts, labels = multi_label_rows(60)
    data = write_rows(Path("rows.tsv"), texts, map(",".join, labels))
    flags = ["--label-separator=,", *as_flags(QUICK | {"epochs": 1})]
    textcnn("train", data, "--out=m", *flags)
    for command in (
        ["export", "m", "out", "--test", data, flags[0]],
        ["cross-validate", data, "--folds=2", *flags],
    ):
        printed = textcnn(*command)[1]
        assert "micro F1" in printed and "accuracy" not in printed


def test_rejections_are_not_taken_for_classes_that_the_model_misses(fitted):
    timid = predictor_for(replace(fitted.trained_, min_confidence=1.0))
    scores = evaluate(timid, Examples.of(*topic_rows(90, seed=1)))
    assert scores.accuracy < 0.1 and shortcomings(timid, scores) == []
