"""`python -m textcnn_keras.train` with no arguments ends on a model worth trying."""

import os
import re
import shlex
import subprocess

import pytest
from conftest import run_python

from textcnn_keras import info
from textcnn_keras.cli.first_run import NEW_TEXTS


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """The folder and the finished process, which had no encoder and no way to download one."""
    folder = tmp_path_factory.mktemp("first_run")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder), "TEXTCNN_CACHE": str(folder)}
    done = run_python("-m", "textcnn_keras.train", cwd=folder, env=os.environ | offline)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_it_scores_well_on_enough_rows(first_run):
    found = re.search(r"Validation: accuracy ([\d.]+)%.* (\d+) rows", first_run[1].stdout)
    assert float(found[1]) >= 85 and int(found[2]) >= 100


def test_it_is_short_and_quiet(first_run):
    _, done = first_run
    assert not re.search("tensorflow|cuda|warning", done.stdout + done.stderr, re.IGNORECASE)
    assert "100%" in done.stderr
    assert len(done.stdout.splitlines()) < 25


def test_its_example_predictions_are_right(first_run):
    shown = [re.search(rf"{text} +(\w+)", first_run[1].stdout)[1] for text in NEW_TEXTS]
    assert shown == ["food", "sport", "tech", "travel", "tech"]


def test_its_last_line_is_a_command_that_predicts(first_run):
    folder, done = first_run
    command = shlex.split(done.stdout.splitlines()[-1])
    typed = "这家餐厅的菜很好吃\n"
    answer = subprocess.check_output(command, input=typed, cwd=folder, encoding="utf-8")
    assert "food" in answer


def test_the_users_settings_win(textcnn, tmp_path):
    textcnn(
        "train", "--preset", "kim", "--epochs", 1, "--embedding-dim", 8, "--out", tmp_path / "m"
    )
    settings = info(tmp_path / "m")["settings"]
    assert (settings["epochs"], settings["dropout"], settings["vectors"]) == (1, 0.5, "random")
