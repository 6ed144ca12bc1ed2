"""Knowledge distillation and the `best` preset, with a tiny encoder as the teacher."""

import numpy as np
import pytest
from conftest import AWKWARD_TEXTS, QUICK, as_flags, topic_rows, write_encoder
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from textcnn_keras import InputError, TextClassifier, load, tune
from textcnn_keras.backend import keras
from textcnn_keras.cli import main
from textcnn_keras.data.examples import Examples
from textcnn_keras.distillation import soft_labels
from textcnn_keras.distillation.transfer_texts import Snippets, usable_unlabelled
from textcnn_keras.progress import Progress
from textcnn_keras.training import distillation
from textcnn_keras.vectors.encoder import Encoder
from textcnn_keras.vectors.sentence_encoder import SentenceEncoder

TEXTS = ["goal", "the goal", "laptop", "the laptop"] * 5
LABELS = ["sport", "sport", "tech", "tech"] * 5
BEST = QUICK | {"preset": "best"}


@pytest.fixture(autouse=True)
def tiny_teacher(encoder, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TEXTCNN_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setattr(soft_labels, "encoder_for", lambda texts: str(encoder))
    monkeypatch.setattr(distillation, "FEW_ROWS", 20)  # these rows count as many


@pytest.fixture(scope="module")
def tokenizer(fitted):
    return fitted.trained_.tokenizer


def test_the_teacher_passes_on_synonyms_that_only_it_knows():
    clf = TextClassifier(**BEST).fit(TEXTS, LABELS, unlabelled=["unseen", "noodle"] * 20)
    assert clf.predict(["unseen", "noodle", "goal", "laptop"]).tolist() == ["sport", "tech"] * 2


def test_it_teaches_several_labels_for_a_text_with_no_dev_rows():
    labels = [
        [label, "long"] if " " in text else [label]
        for text, label in zip(TEXTS, LABELS, strict=True)
    ]
    clf = TextClassifier(**BEST, dev_fraction=0).fit(TEXTS * 3, labels * 3)
    assert list(map(sorted, clf.predict(TEXTS[:4]))) == list(map(sorted, labels[:4]))


def test_soft_labels_that_harm_the_validation_rows_are_undone(monkeypatch, capsys):
    def mislead(encoder, model, rows, described, texts, unlabelled, student, done):
        return np.roll(student.transfer, 1, axis=1)

    (texts, labels), dev = topic_rows(120), topic_rows(60, seed=1)
    monkeypatch.setattr(distillation, "soft_labels", mislead)
    taught = TextClassifier(**BEST | {"verbose": True}).fit(texts, labels, dev=dev)
    assert "better without the teacher" in capsys.readouterr().err
    untaught = TextClassifier(**QUICK).fit(texts, labels, dev=dev)
    np.testing.assert_array_equal(taught.predict_proba(texts), untaught.predict_proba(texts))


def test_the_labels_of_rows_with_no_weight_change_nothing():
    texts, weights = [*TEXTS, *["the unseen"] * 20], [1] * 20 + [0] * 20
    first, second = (
        TextClassifier(**BEST, dev_fraction=0)
        .fit(texts, [*LABELS, *[label] * 20], sample_weight=weights)
        .predict_proba(texts)
        for label in ("sport", "tech")
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_tuning_searches_around_the_first_stages_epochs(monkeypatch):
    spaces = []
    monkeypatch.setattr(
        "textcnn_keras.selection.tuning.Search", lambda *given: spaces.extend(given) or 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        tune(*topic_rows(60), **BEST | {"epochs": None, "batch_size": 60})
    assert spaces[0].epochs == 60


def test_a_missing_encoder_shows_before_any_training(model_folder, tmp_path, capsys):
    clf = TextClassifier(**BEST | {"vectors": tmp_path, "verbose": True})
    with pytest.raises(InputError, match="lacks config"):
        clf.fit(*topic_rows(30), start_from=model_folder)
    assert "epoch" not in capsys.readouterr().err


def test_unlabelled_rows_are_read_from_the_training_column(tmp_path, capsys):
    rows = [
        f"ticket {at},{row[0]},{row[1]}" for at, row in enumerate(zip(TEXTS, LABELS, strict=True))
    ]
    (tmp_path / "data.csv").write_text("\n".join(["text,summary,label", *rows]))
    (tmp_path / "more.csv").write_text("text,summary\n" + "ticket,unseen\nticket,noodle\n" * 20)
    files = [tmp_path / "data.csv", "--unlabelled", tmp_path / "more.csv", "--out", tmp_path / "m"]
    with pytest.raises(SystemExit, match="0"):
        main(["train", *map(str, files), "--text-column=summary", *as_flags(BEST)])
    assert capsys.readouterr().err.count("text from 'summary'") == 2
    assert load(tmp_path / "m").predict(["unseen", "noodle"]).tolist() == ["sport", "tech"]
    assert "With a teacher" in (tmp_path / "m" / "report.html").read_text("utf-8")


def test_unlabelled_copies_of_dev_rows_are_left_out():
    dev = Examples.of(["The  goal"], ["sport"])
    assert usable_unlabelled(["the goal", "chip"], dev, 0, Progress(False)) == ["chip"]


def test_the_8_bit_encoder_gives_keras_layers_4_and_5_of_6(tmp_path):
    encoder = Encoder(str(write_encoder(tmp_path, layers=6)), Progress(False))
    texts = ["the goal", "", "noodles the laptop unseen goal", "足球"]  # padded to one length
    backbone = encoder.backbone
    layers = keras.Model(backbone.input, [layer.output for layer in backbone.transformer_layers])
    for text, features in zip(
        texts, SentenceEncoder(encoder, (2 / 3, 5 / 6), int).read(texts), strict=True
    ):
        ids = np.array([list(encoder.tokenizer.encode(text).ids)])
        means = [np.mean(states[0], axis=0) for states in layers(encoder.inputs(ids))]
        np.testing.assert_allclose(features, means[3:5], atol=0.03)
        assert min(np.abs(means[depth] - means[depth + 1]).max() for depth in (2, 3, 4)) > 0.1


def test_the_teacher_studies_rows_as_long_as_the_dev_rows(tokenizer, monkeypatch):
    monkeypatch.setattr(soft_labels, "MAX_TEACHER_ROWS", 50)
    sentence = "we saw the goal today and it was really a goal"
    rows = Examples.of(["goal"] * 900 + [sentence] * 100, ["sport"] * 1000)
    lengths = np.diff(tokenizer.encode(rows.texts).offsets)
    studied = rows.take(soft_labels.teacher_rows(rows, lengths, lengths[900:], seed=0))
    assert len(studied) == 50 and list(studied.texts).count(sentence) > 45


def test_the_teacher_studies_every_class(monkeypatch):
    monkeypatch.setattr(soft_labels, "MAX_TEACHER_ROWS", 5)
    rows = Examples.of(["goal"] * 300, [[f"class {at % 30}"] * (at > 9) for at in range(300)])
    chosen = soft_labels.teacher_rows(rows, np.ones(300, int), np.ones(300, int), seed=0)
    assert rows.take(chosen).labels.counts().all()


@given(st.lists(st.text() | st.sampled_from(AWKWARD_TEXTS), min_size=1, max_size=5))
def test_snippets_are_distinct_and_seeded(fitted, texts):
    made = Snippets(texts, fitted.trained_).make(300)
    assert all(made) and len(set(made)) == len(made) <= 100
    assert made == Snippets(texts, fitted.trained_).make(300)


def test_snippets_neither_cut_words_nor_run_them_together(fitted, tokenizer):
    texts = ["laptops saw noodlegoal", "we won the matches today"]
    made = {word for text in Snippets(texts, fitted.trained_).make(3000) for word in text.split()}
    own = set(" ".join(texts).split())
    assert own < made <= own | set(tokenizer.vocabulary)


def test_a_fit_that_changes_only_the_cnn_reuses_the_soft_labels(encoder, capsys):
    def teacher_reads(labels=LABELS, **given):
        clf = TextClassifier(**QUICK | {"vectors": encoder, "verbose": True, "epochs": 1} | given)
        clf.fit(TEXTS[:12], labels[:12])
        return "The teacher is reading" in capsys.readouterr().err

    assert teacher_reads() and not teacher_reads(dropout=0.5, num_filters=5)
    assert teacher_reads([[label] for label in LABELS]) and teacher_reads(LABELS[::-1])


def test_synthetic_text_scales_what_the_teacher_labels(encoder, monkeypatch):
    asked = []
    monkeypatch.setattr(Snippets, "make", lambda self, words: asked.append(words) or ["goal"])
    for scale in (1, 0.25, 0):
        settings = QUICK | {"vectors": encoder, "epochs": 1, "synthetic_text": scale}
        TextClassifier(**settings).fit(TEXTS[:8], LABELS[:8])
    assert asked == [1000, 250]


def test_a_piece_is_read_as_a_text_of_its_own(encoder):
    reader = SentenceEncoder(Encoder(str(encoder), Progress(False)), (1,), int)
    expected = normalize(reader.read(["goal", "laptop"])[:, 0])
    np.testing.assert_allclose(reader.read_pieces([4, 7])[:, 0], expected, atol=1e-3)
