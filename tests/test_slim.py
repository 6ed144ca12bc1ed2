"""The predict-only distribution, in processes that can import nothing beyond its dependencies."""

import json
import os
import re
import shlex
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from conftest import run_python, topic_rows, write_rows
from packaging.requirements import Requirement
from serving import running

from textcnn_keras.cli import COMMANDS
from textcnn_keras.errors import SLIM_EXTRAS

ROOT = Path(__file__).parents[1]
FULL, SLIM = (
    tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    for folder in (ROOT, ROOT / "slim")
)


def distributions(requirements):
    """What pip would install for them."""
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield (found := metadata.distribution(requirement.name)).name
            yield from distributions(found.requires or [])


def slim_environment(folder, *extras):
    """Python takes a module that `sys.modules` maps to None for one that is not installed."""
    wanted = [r for extra in extras for r in SLIM["optional-dependencies"][extra]]
    installed = {*distributions(SLIM["dependencies"] + wanted), FULL["name"], "textcnn_keras"}
    owners = metadata.packages_distributions()
    absent = [module for module, names in owners.items() if installed.isdisjoint(names)]
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    (folder / "sitecustomize.py").write_text(hide)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}


@pytest.fixture(scope="module")
def slim(tmp_path_factory):
    environment = slim_environment(tmp_path_factory.mktemp("slim"))
    return lambda program, *arguments: run_python("-c", program, *arguments, env=environment)


def test_it_is_a_part_of_the_full_distribution():
    for field in ("dynamic", "requires-python", "scripts"):
        assert SLIM[field] == FULL[field]
    assert set(SLIM["dependencies"]) < set(FULL["dependencies"])
    assert SLIM["optional-dependencies"].keys() == SLIM_EXTRAS
    for name, requirements in SLIM["optional-dependencies"].items():
        assert set(requirements) <= set(FULL["optional-dependencies"][name])


EVERY_COMMAND = """
import json, sys
from textcnn_keras.cli import main
for command in json.loads(sys.argv[1]):
    try:
        main(command)
    except SystemExit as stop:
        assert stop.code == int(sys.argv[2]), command
"""


def test_predicts_explains_and_embeds(slim, fitted, model_folder, tmp_path):
    data = str(write_rows(tmp_path / "rows.tsv", *topic_rows(9)))
    (lines := tmp_path / "lines.txt").write_text("goal\n")
    fitted.export(small := tmp_path / "small", "textcnn", max_size="40kB")
    commands = [
        ["--help"],
        *([name, "--help"] for name in COMMANDS),
        ["predict", str(small), str(lines), "--json"],
        *(
            ["predict", str(model_folder), data, f"--out={tmp_path}/out.{e}"]
            for e in ("csv", "jsonl")
        ),
        ["--version"],
        ["info", str(model_folder)],
        ["explain", str(small), "noodles"],
        ["explain", str(model_folder), "--phrases", data],
    ]
    embed = f"from textcnn_keras import load\nprint(load({str(small)!r}).embed(['goal']).shape)"
    done = slim(EVERY_COMMAND + embed, json.dumps(commands), 0)
    assert done.returncode == 0, done.stderr
    assert '"sport"' in done.stdout and done.stdout.endswith("(1, 36)\n")


def test_anything_heavier_says_what_to_install(slim, model_folder, tmp_path):
    rnn, data = ROOT / "tests/fixtures/format-1-rnn", write_rows(tmp_path / "a.tsv", *topic_rows(9))
    commands = [
        ["train", str(data), f"--out={tmp_path}/model"],
        ["export", str(model_folder), f"{tmp_path}/out"],
        ["explain", str(rnn), "goal"],
        ["serve", str(model_folder)],
    ]
    done = slim(EVERY_COMMAND + "from textcnn_keras import TextClassifier", json.dumps(commands), 2)
    advice = re.findall(r"Error: This needs .* run: pip install (.*)", done.stderr)
    assert advice == [".", ".", ".", '"./slim[serve]"', "."], done.stderr
    assert list(tmp_path.iterdir()) == [data]


def test_the_dockerfiles_commands_serve_warm(model_folder, tmp_path):
    pytest.importorskip("uvicorn")
    steps = (
        (ROOT / "Dockerfile").read_text("utf-8").replace("/models/model", model_folder.as_posix())
    )
    warm_up = ["-m", "textcnn_keras", *shlex.split(re.search(r"^RUN textcnn (.*)", steps, re.M)[1])]
    _, command, folder, *flags = json.loads(re.search(r"^CMD (.*)", steps, re.M)[1])
    cache = tmp_path / "cache"
    environment = slim_environment(tmp_path, "serve") | {"NUMBA_CACHE_DIR": str(cache)}
    assert command == "serve" and run_python(*warm_up, env=environment).returncode == 0
    compiled = set(cache.rglob("*"))
    with running(folder, *flags, "--host=127.0.0.1", "--port=0", env=environment) as server:
        answer = server.ask("/v1/models/topics:predict", {"inputs": ["goal"]})[1]
    assert answer["outputs"]["label"] == ["sport"]
    assert compiled and set(cache.rglob("*")) == compiled


PREDICT_IN_A_FORK = """
import multiprocessing, sys
from textcnn_keras import load
model = load(sys.argv[1])
print(model.predict(["goal"] * 9000)[-1], "numba" in sys.modules)
if sys.platform == "linux":
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert set(pool.apply(model.predict, [["noodles"] * 9000])) == {"food"}
"""


def test_predicting_imports_numba_only_while_its_code_is_not_saved(model_folder, tmp_path):
    def predict(cache):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        done = run_python("-c", PREDICT_IN_A_FORK, model_folder, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    assert [predict(tmp_path), predict(tmp_path)] == ["sport True", "sport False"]
    smallest = min(tmp_path.glob("*.o.z"), key=lambda path: path.stat().st_size)
    smallest.write_bytes(smallest.read_bytes()[:-9])
    assert [predict(tmp_path), predict(tmp_path)] == ["sport True", "sport False"]
    assert predict(smallest / "cannot be written") == "sport True"
