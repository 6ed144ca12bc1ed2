"""The notebooks run on a tiny stand-in for their data, and their saved outputs are clean."""

import re
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import nbformat
import pytest
from matplotlib.font_manager import fontManager
from nbclient import NotebookClient

import textcnn_keras
from textcnn_keras import load_dataset, tune
from textcnn_keras.config import Settings
from textcnn_keras.data.datasets import Dataset

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

SMALL = {"vectors": "word2vec", "embedding_dim": 16, "num_filters": 8, "rnn_units": 4, "epochs": 2}
MACHINE_PATH = r"/(home|Users|root|tmp|work|var|usr|opt)/|\b[A-Z]:\\|site-packages|127\.0\.0\.1"


def stand_in(name):
    """Some of the bundled sample, in the language and with the kind of labels that `name` has."""
    sample = load_dataset("sample")
    rows = zip(sample.texts, sample.labels, strict=True)
    in_language = [row for row in rows if row[0].isascii() != (name == "waimai")]
    texts, labels = map(list, zip(*in_language[::4], strict=True))
    if name in {"mr", "waimai"}:
        labels = ["positive" if label == "food" else "negative" for label in labels]
    if name == "banking77":
        labels = [f"top_up_{label}" for label in labels]
    return Dataset(texts, labels, texts[::6], labels[::6], sample.credit)


@pytest.fixture
def small_world(monkeypatch, tmp_path):
    """An empty checkout, with no downloads, tiny models and a short tuning budget."""
    for folder in ("notebooks", "saved_models"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    settings_of = Settings.of
    monkeypatch.setattr(Settings, "of", lambda **given: settings_of(**given | SMALL))
    monkeypatch.setattr(textcnn_keras, "load_dataset", stand_in)
    monkeypatch.setattr(
        textcnn_keras, "tune", lambda *rows, **given: tune(*rows, **given | {"minutes": 0.02})
    )


@pytest.fixture
def drawn(monkeypatch):
    """The figures shown. They are drawn without the system's fonts, so a missing glyph warns."""
    figures = []

    def show():
        figures.append(plt.gcf())
        figures[-1].draw_without_rendering()
        plt.close()

    bundled = [f for f in fontManager.ttflist if f.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    monkeypatch.setattr(plt, "show", show)
    plt.switch_backend("agg")
    with plt.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        warnings.filterwarnings("error", module="__main__")  # caused by a notebook's own code
        yield figures


def cells(path, kind):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


def saved_outputs(path):
    return [output for cell in cells(path, "code") for output in cell.outputs]


def test_they_are_numbered_in_order():
    assert [path.name[0] for path in NOTEBOOKS] == list("1234567")


@every_notebook
def test_it_runs_from_top_to_bottom(path, small_world, drawn):
    names = {"__name__": "__main__"}
    for number, cell in enumerate(cells(path, "code"), 1):
        exec(compile(cell.source, f"{path.name}, code cell {number}", "exec"), names)
    pictures = [output for output in saved_outputs(path) if "image/png" in output.get("data", {})]
    assert len(drawn) == len(pictures) > 0


@every_notebook
def test_it_was_saved_after_one_clean_run(path):
    code = cells(path, "code")
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any("execution" in cell.metadata for cell in code)  # timestamps
    assert path.stat().st_size < 600_000
    for output in saved_outputs(path):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        texts = [text for kind, text in output.get("data", {}).items() if kind.startswith("text/")]
        for text in [output.get("text", ""), *texts]:
            assert not re.search(rf"Warning|WARNING|\r|{MACHINE_PATH}", text)


@every_notebook
def test_its_links_lead_to_files(path):
    prose = "\n".join(cell.source for cell in cells(path, "markdown"))
    assert [
        link for link in re.findall(r"\]\((.+?)\)", prose) if not (FOLDER / link).exists()
    ] == []


def test_progress_in_a_real_kernel_is_not_shown_as_an_error():
    cell = nbformat.v4.new_code_cell(
        "from textcnn_keras.progress import Progress\n"
        "import tqdm.auto\n"  # as Optuna does
        "Progress(True).note('Starting.')\n"
        "with Progress(True).bar('Training', 2) as bar:\n"
        "    bar.update(2)"
    )
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), coalesce_streams=True).execute()
    [output] = cell.outputs
    assert output.name == "stdout"
    assert re.fullmatch(r"Starting\.\n\r?Training 100% .*\n", output.text)
