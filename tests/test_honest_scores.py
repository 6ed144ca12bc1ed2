"""No score, epoch or probability may flatter the model."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CUES, QUICK, TINY, as_flags, multi_label_rows, topic_rows, write_rows
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

from textcnn_keras import InputError, TextClassifier, load, tune
from textcnn_keras.data.reading import read_examples
from textcnn_keras.training.callbacks import BestEpoch

WORDS = [a + b + c for a in "bdfgklmnp" for b in "aeiou" for c in "rstvz"]
MEMORISING = TINY | {"num_filters": 64, "epochs": 8, "learning_rate": 0.01, "dropout": 0}


def noisy_rows(count, seed, right=0.7):
    """A cue tells the label only so often. The other words let a model learn any row by heart."""
    rng = random.Random(seed)
    labels = rng.choices(["no", "yes"], k=count)
    cues = [
        label if rng.random() < right else {"no": "yes", "yes": "no"}[label] for label in labels
    ]
    return [" ".join([cue, *rng.choices(WORDS, k=8)]) for cue in cues], labels


def overconfidence(model, rows):
    texts, labels = rows
    return model.predict_proba(texts).max(axis=1).mean() - np.mean(model.predict(texts) == labels)


def joined(*parts):
    return [[item for part in column for item in part] for column in zip(*parts, strict=True)]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent") / "model"
    TextClassifier(**MEMORISING).fit(*noisy_rows(1500, 0)).save(folder)
    return folder


def test_the_finished_model_is_calibrated_on_noisy_labels(parent):
    assert abs(overconfidence(load(parent), noisy_rows(2000, 9))) < 0.07


@pytest.mark.parametrize("new_rows", [0, 20, 400])
def test_continuing_is_never_scored_or_calibrated_on_learnt_rows(
    textcnn, parent, tmp_path, new_rows
):
    rows = joined(noisy_rows(1500, 0), noisy_rows(new_rows, 1))
    data = write_rows(tmp_path / "rows.tsv", [text.upper() for text in rows[0]], rows[1])
    flags = ["--start-from", parent, "--out", tmp_path / "child", "--json", *as_flags(MEMORISING)]
    result = json.loads(textcnn("train", data, *flags)[1])
    assert ("dev" in result) == (new_rows == 400)
    assert result.get("dev", {"accuracy": 0})["accuracy"] < 0.78
    assert abs(overconfidence(load(tmp_path / "child"), noisy_rows(2000, 9))) < 0.1


def test_rows_that_a_grandparent_learnt_are_not_validation_rows(parent, tmp_path):
    quick = TextClassifier(**MEMORISING | {"epochs": 1})
    quick.fit(*noisy_rows(200, 1), start_from=parent).save(tmp_path)
    quick.fit(*noisy_rows(200, 2), dev=noisy_rows(1500, 0), start_from=tmp_path)
    assert "val_loss" not in quick.history_
    quick.fit(*noisy_rows(200, 2), dev=noisy_rows(200, 3), start_from=tmp_path)
    assert "val_loss" in quick.history_


def test_new_rows_of_one_class_alone_give_no_score(parent):
    rows = joined(noisy_rows(1500, 0), (topic_rows(900)[0], ["other"] * 900))
    clf = TextClassifier(**MEMORISING | {"epochs": 1}).fit(*rows, start_from=parent)
    assert "val_loss" not in clf.history_


def test_a_format_1_parent_and_its_children_give_no_score(textcnn, tmp_path):
    model = shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "model")
    for seed in (0, 1):
        data = write_rows(tmp_path / "rows.tsv", *topic_rows(600, seed))
        code, printed, _ = textcnn(
            "train", data, "--start-from", model, "--out", model, "--epochs=1"
        )
        assert code == 0 and "accuracy" not in printed


def test_a_few_validation_rows_decide_nothing():
    rng = random.Random(0)
    texts = [" ".join([word, *rng.choices(WORDS, k=3)]) for word in WORDS[:70] * 2]
    clf = TextClassifier(**TINY, epochs=25).fit(texts, WORDS[:70] * 2)
    assert clf.best_epoch_ == len(clf.history_["val_loss"]) == 25


def test_tuning_on_a_few_validation_rows_keeps_the_recipe_unless_the_gain_is_clear():
    tuning = tune(*noisy_rows(60, 0), minutes=0.05, dev=noisy_rows(12, 1), epochs=2, **TINY)
    assert len(tuning.trials) > 1
    assert not tuning.settings or tuning.score > tuning.trials[0].score + 0.28


@pytest.mark.parametrize("seed", range(4))
def test_dev_fraction_is_a_share_of_the_rows(textcnn, tmp_path, seed):
    texts, labels = noisy_rows(20, 0)
    rows = joined(noisy_rows(400, 1), (texts[:4] * 150, labels[:4] * 150))
    data, flags = write_rows(tmp_path / "rows.tsv", *rows), as_flags(TINY | {"seed": seed})
    printed = textcnn("train", data, "--out", tmp_path / "m", "--json", "--epochs=1", *flags)[1]
    assert 95 <= json.loads(printed)["dev"]["rows"] <= 100


NO_KNOWN_TOKEN = ["", " \u200b", "한국어"]


def test_a_text_with_no_known_token_gets_no_labels(fitted_multi_label):
    assert fitted_multi_label.predict(NO_KNOWN_TOKEN) == [[]] * 3
    assert fitted_multi_label.predict(NO_KNOWN_TOKEN, threshold=0) == [[]] * 3


@pytest.mark.parametrize("given", [{}, {"pooling": "average"}], ids=["look-up", "graph"])
def test_a_text_with_no_known_token_gets_the_priors(given):
    texts, labels = topic_rows(120)
    clf = TextClassifier(**QUICK | given | {"epochs": 2})
    clf.fit([*texts, *texts[:120:3] * 2], [*labels, *["food"] * 80])
    np.testing.assert_allclose(clf.predict_proba(NO_KNOWN_TOKEN), [[0.6, 0.2, 0.2]] * 3, 1e-6)


@pytest.mark.parametrize("format", ["savedmodel", "onnx", "litert"])
def test_the_exports_give_such_a_text_no_labels_either(fitted_multi_label, tmp_path, format):
    from recipes import exported_probabilities, needs_runtime

    needs_runtime(format)
    fitted_multi_label.export(tmp_path, format)
    assert not exported_probabilities(tmp_path, format, ["goal", *NO_KNOWN_TOKEN])[1:].any()


def test_a_one_word_text_does_not_get_every_rare_label():
    rng = random.Random(0)
    labels = [[rng.choice(WORDS[:20])] for _ in range(600)]
    texts = [" ".join([*names, *rng.choices(WORDS[20:], k=12)]) for names in labels]
    clf = TextClassifier(**TINY, epochs=2).fit(texts, labels)
    assert clf.predict_proba(WORDS[-20:]).mean() < 0.1


def test_the_epoch_that_ignores_a_rare_class_is_not_the_one_kept():
    # Finding the 4 rare rows costs 5 false alarms, so accuracy prefers the first epochs' silence.
    rows = [*["plain"] * 380, *["odd"] * 20], [*["common"] * 380, *["rare"] * 20]
    dev = [*["plain"] * 191, *["odd"] * 9], [*["common"] * 196, *["rare"] * 4]
    settings = TINY | {"epochs": 12, "patience": 12, "batch_size": 100, "adversarial": 0}
    clf = TextClassifier(**settings, learning_rate=0.005).fit(*rows, dev=dev)
    assert max(clf.history_["val_accuracy"]) == pytest.approx(0.98)
    assert clf.predict(["odd"]) == ["rare"]


def indicator_rows(count, seed=0):
    texts, labels = multi_label_rows(count, seed)
    return texts, MultiLabelBinarizer().fit_transform(labels)


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, sparse.csr_matrix, pd.DataFrame, lambda m: m == 1]
)
def test_an_indicator_matrix_comes_back_as_one(form):
    (texts, matrix), (test_texts, expected) = indicator_rows(200), indicator_rows(60, seed=1)
    clf = TextClassifier(**QUICK).fit(texts, form(matrix))
    assert clf.classes_.tolist() == [0, 1, 2] and clf.predict([]).shape == (0, 3)
    right = np.mean((clf.predict(test_texts) == expected).all(axis=1))
    assert clf.score(test_texts, form(expected)) == right > 0.8


def test_two_columns_of_0_and_1_are_not_the_labels_0_and_1(tmp_path):
    texts, _ = topic_rows(100, cues={name: CUES[name] for name in ("food", "sport")})
    TextClassifier(**QUICK).fit(texts, [[1, 0], [0, 1]] * 50).save(tmp_path)
    assert load(tmp_path).predict(["noodles", "goal"]).tolist() == [[1, 0], [0, 1]]


def test_a_matrix_scores_a_model_with_named_labels_by_position(fitted_multi_label):
    texts, matrix = indicator_rows(60, seed=1)
    assert fitted_multi_label.score(texts, matrix) > 0.85
    with pytest.raises(InputError, match="for 2 classes"):
        fitted_multi_label.score(texts, matrix[:, :2])


def test_scikit_learn_scores_and_searches_multi_label_data():
    rows, clf = indicator_rows(300), TextClassifier(**QUICK)
    assert cross_val_score(clf, *rows, cv=2, scoring="f1_micro").min() > 0.85
    search = GridSearchCV(clf, {"learning_rate": [1e-9, 0.01]}, scoring="f1_micro", cv=2)
    assert search.fit(*rows).best_params_ == {"learning_rate": 0.01}


def test_a_file_of_vectors_has_a_class_for_each_position(textcnn, tmp_path):
    texts, matrix = indicator_rows(90)
    lines = [
        json.dumps({"text": t, "labels": y}) for t, y in zip(texts, matrix.tolist(), strict=True)
    ]
    (data := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    counts = dict(zip("012", matrix.sum(axis=0).tolist(), strict=True))
    assert json.loads(textcnn("inspect", data, "--json")[1])["labels"] == counts
    assert textcnn("train", data, "--out", tmp_path / "model", *as_flags(QUICK))[0] == 0
    assert json.loads(textcnn("evaluate", tmp_path / "model", data, "--json")[1])["micro_f1"] > 0.7
    assert textcnn("predict", tmp_path / "model", data, "--json")[0] == 0


def test_micro_f1_picks_a_multi_label_models_epoch():
    clf = TextClassifier(**QUICK).fit(*multi_label_rows(60), dev=(dev := multi_label_rows(90, 1)))
    scores = clf.history_["val_micro_f1"]
    assert scores[clf.best_epoch_ - 1] == max(scores)
    assert clf.report(*dev).scores.micro_f1 == pytest.approx(max(scores), abs=0.03)


def test_fit_takes_what_the_reader_gives(tmp_path):
    texts, labels = topic_rows(90)
    examples = read_examples([write_rows(tmp_path / "rows.tsv", texts, labels)]).examples
    assert list(examples.labels) == labels and examples.labels[-1] == labels[-1]
    assert examples.labels[2:5] == labels[2:5]
    ours, plain = (
        TextClassifier(**QUICK).fit(*rows).predict_proba(texts)
        for rows in [(examples.texts, examples.labels), (texts, labels)]
    )
    np.testing.assert_array_equal(ours, plain)


@pytest.mark.parametrize("given", [{}, {"architecture": "rnn", "rnn_units": 4}], ids=["cnn", "rnn"])
def test_seeded_fits_in_threads_equal_those_run_in_turn(given):
    texts, labels = topic_rows(60)

    def fit(seed):
        clf = TextClassifier(**QUICK | given | {"epochs": 1}, seed=seed, dev_fraction=0)
        return clf.fit(texts, labels).predict_proba(texts)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(2 if given else 4)))
    np.testing.assert_array_equal(together, [fit(seed) for seed in range(len(together))])


def test_a_lucky_epoch_is_not_kept_while_the_loss_still_falls():
    best = BestEpoch("score", 2, np.arange(0))
    for epoch, (score, loss) in enumerate([(0.9, 3), (0.7, 1), (0.8, 2), (0.6, 2)], 1):
        best.logs[epoch] = {"score": score, "val_loss": loss}
    assert best.best == 3 and not best.stalled
