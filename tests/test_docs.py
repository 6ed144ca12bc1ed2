"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import csv
import doctest
import inspect
import os
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import pytest
from conftest import QUICK, run_python, topic_rows
from serving import running

import textcnn_keras
from textcnn_keras import TextClassifier, load_dataset
from textcnn_keras.config import Settings
from textcnn_keras.data.datasets import Dataset
from textcnn_keras.data.reading import read_examples
from textcnn_keras.selection import tuning

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
DOCUMENTED = list(REFERENCE["documented"](chain(*REFERENCE["API"].values())))

CUES = {
    "billing": ["charged", "invoice"],
    "delivery": ["parcel", "courier"],
    "account": ["password", "login"],
}
MANUAL_ADDRESS = "http://127.0.0.1:8501"


def blocks(page):
    """The language and the code of each fenced block."""
    return re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_csv(name, header, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def tickets(count, seed, **more_cues):
    return list(zip(*topic_rows(count, seed, CUES | more_cues), strict=True))


@pytest.fixture(scope="module")
def tickets_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "tickets"
    TextClassifier(**QUICK).fit(*topic_rows(150, 0, CUES)).save(folder)
    return folder


@pytest.fixture
def users_folder(tickets_model, tmp_path, monkeypatch):
    """The files that the manual expects a reader to have."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tickets_model, "saved_models/tickets")
    write_csv("tickets.csv", "text label", rows := tickets(150, 0))
    write_csv("test.csv", "text label", tickets(30, 1))
    write_csv("this_month.csv", "text label", tickets(30, 2))
    write_csv("with_other.csv", "text label", tickets(120, 3, other=["weather"]))
    write_csv("returns.csv", "text label", tickets(40, 4, returns=["unwanted"])[3::4])
    write_csv("tagged.csv", "text label", [(text, f"{label};urgent") for text, label in rows])
    for name in ("new.csv", "pool.csv"):
        write_csv(name, "text", [row[:1] for row in tickets(90, 5)])
    for name in ("emails.csv", "new_emails.csv"):
        write_csv(name, "subject body label", [("Help", *row) for row in rows])
    Path("lines.txt").write_text("my parcel\nan invoice\n")
    [labels] = [code for kind, code in blocks(ROOT / "docs/few-labels.md") if kind == "text"]
    Path("labels.txt").write_text(labels)


@pytest.fixture
def small_world(monkeypatch, tmp_path, encoder, request):
    """Tiny models, a short tuning budget and no downloads, whatever an example asks for."""
    needs_encoder = "few-labels" in request.node.name
    small = QUICK | {"epochs": 3} | ({"vectors": encoder} if needs_encoder else {})
    settings_of, tune = Settings.of, tuning.tune_examples
    data = Dataset(*topic_rows(120), *topic_rows(30, 1), load_dataset("sample").credit)
    monkeypatch.setenv("TEXTCNN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Settings, "of", lambda **given: settings_of(**given | small))
    monkeypatch.setattr(textcnn_keras, "load_dataset", lambda name: data, raising=False)
    monkeypatch.setattr(tuning, "tune_examples", lambda rows, _, *rest: tune(rows, 0.01, *rest))


class Terminal:
    """Runs a page's shell lines. Each method is named after the program that it stands for."""

    def __init__(self, textcnn, servers):
        self._textcnn, self._servers = textcnn, servers

    def run(self, script):
        for line in script.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            getattr(self, program)(*arguments)

    def textcnn(self, command, *arguments):
        if command == "serve":
            self._server = self._servers.enter_context(running(*arguments))
            assert self._server.ask("/health")[0] == 200
            return
        code, _, notes = self._textcnn(command, *arguments)
        assert code == 0, notes
        if command == "suggest":  # the reader now fills in the labels
            with Path(arguments[-1]).open(encoding="utf-8-sig") as file:
                texts = [row["text"] for row in csv.DictReader(file)]
            known = dict(tickets(90, 5))
            write_csv(arguments[-1], "text label", [(text, known[text]) for text in texts])

    def curl(self, *arguments):
        *options, url = arguments
        assert url.startswith(f"{MANUAL_ADDRESS}/")
        url = url.replace(MANUAL_ADDRESS, self._server.url)
        command = ["curl", "--fail", "--silent", "--noproxy", "*", *options, url]
        assert subprocess.run(command, capture_output=True, check=True).stdout

    def python(self, script, *arguments):
        if script != "docs/write_reference.py":  # which has its own test, and writes to the project
            assert run_python(script, *arguments).returncode == 0

    def make(self, target):
        """Only planned, as the targets install packages."""
        subprocess.run(["make", "--dry-run", "-C", ROOT, target], capture_output=True, check=True)

    def pip(self, command, requirement):
        """Only checked, as installing needs the network."""
        folder, extra = re.fullmatch(r"(.+)\[(\w+)\]", requirement).groups()
        project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text("utf-8"))["project"]
        assert command == "install" and extra in project["optional-dependencies"]

    def source(self, script):
        assert script == ".venv/bin/activate"

    def docker(self, *arguments):
        """Needs an engine and a registry. test_slim.py runs the Dockerfile's own commands."""


@pytest.mark.skipif(os.name == "nt", reason="the shell examples need make and curl")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"python", "sh"} & {kind for kind, _ in blocks(page)}],
    ids=lambda page: page.name,
)
def test_examples_run(page, users_folder, small_world, textcnn):
    names = {}
    with ExitStack() as servers:
        terminal = Terminal(textcnn, servers)
        for kind, code in blocks(page):
            assert kind in {"python", "sh", "powershell", "csv", "json", "text"}
            if kind == "sh":
                terminal.run(code)
            elif kind == "python" and "pyspark" not in code:  # test_spark.py runs that one
                exec(compile(code, page.name, "exec"), names)


def test_the_example_files_are_read_as_described(tmp_path):
    def labels(page, repeats):
        [rows] = [code for kind, code in blocks(ROOT / "docs" / page) if kind == "csv"]
        (path := tmp_path / "rows.csv").write_text(rows * repeats)
        return set(read_examples(path).examples.labels)

    assert labels("training.md", 1) == set(CUES)
    assert labels("data.md", 3) == {"praise", "fault"}


def test_the_example_cluster_is_one_that_tensorflow_reads(monkeypatch):
    from textcnn_keras.backend import tf

    [config] = [code for kind, code in blocks(ROOT / "docs/training.md") if kind == "json"]
    monkeypatch.setenv("TF_CONFIG", config)
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()  # parses, and joins nothing
    assert (resolver.cluster_spec().num_tasks("worker"), resolver.task_id) == (2, 0)


@pytest.mark.parametrize(
    "item", [pytest.param(i, id=name) for _, name, i in DOCUMENTED if ">>>" in (i.__doc__ or "")]
)
def test_docstring_examples(item, fitted, model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {name: getattr(textcnn_keras, name) for name in textcnn_keras.__all__}
    names |= dict(zip(["texts", "labels"], topic_rows(150), strict=True))
    names |= {"clf": fitted, "model": fitted.predictor_, "folder": model_folder}
    examples = doctest.DocTestParser().get_doctest(item.__doc__, names, "docstring", None, None)
    assert not doctest.DocTestRunner(verbose=False).run(examples).failed


def test_public_signatures_can_be_inspected(fitted):
    """Jupyter's help does this, which evaluates every annotation that is not quoted."""
    functions = [getattr(textcnn_keras, name) for name in textcnn_keras.__all__]
    functions += [item for _, _, item in DOCUMENTED]
    for owner in (type(fitted), type(fitted.predictor_)):
        functions += [method for _, method in inspect.getmembers(owner, inspect.isfunction)]
    assert all(map(inspect.signature, filter(inspect.isfunction, functions)))


def test_the_api_page_covers_every_public_name():
    assert set(textcnn_keras.__all__) <= {name for _, name, _ in DOCUMENTED}


def test_generated_pages_are_current():
    for name, page in REFERENCE["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == page, "Run docs/write_reference.py"


def test_the_changelog_opens_with_this_release():
    releases = re.findall(r"(?m)^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert releases[0] == textcnn_keras.__version__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def resolves(path, anchor):
        target = page.parent / path if path else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
        return anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]

    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose)
    assert [link for link in links if not resolves(*link)] == []
