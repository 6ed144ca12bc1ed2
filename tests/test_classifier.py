import inspect
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from conftest import AWKWARD_TEXTS, CUES, FILLER, QUICK, TINY, topic_rows
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from textcnn_keras import InputError, TextClassifier, tune
from textcnn_keras.backend import keras
from textcnn_keras.config import FIELDS, PRESETS
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.splits import text_keys, validation_split

TEXTS, LABELS = topic_rows(120)
TEST = topic_rows(90, seed=1)
CHECKS = [
    "do_not_raise_errors_in_init_or_set_params",
    "estimator_cloneable",
    "estimator_repr",
    "estimator_tags_renamed",
    "estimators_unfitted",
    "get_params_invariance",
    "mixin_order",
    "no_attributes_set_in_init",
    "parameters_default_constructible",
    "set_params",
    "valid_tag_types",
]


def test_learns_english_and_chinese(fitted):
    assert fitted.score(*TEST) > 0.95
    assert fitted.predict(["noodles", "今天足球比赛"]).tolist() == ["food", "sport"]


def test_model_is_the_papers_keras_graph(fitted, tmp_path):
    model = fitted.model_
    kinds = [type(layer).__name__ for layer in model.layers]
    assert [kinds.count(kind) for kind in ["Embedding", "Conv1D", "GlobalMaxPooling1D"]] == [
        2,
        3,
        3,
    ]
    assert kinds[-2:] == ["Dropout", "Dense"]
    assert not model.get_layer("frozen").trainable and model.get_layer("trainable").trainable
    model.summary()
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    expected = fitted.predict_proba(AWKWARD_TEXTS)
    np.testing.assert_allclose(reloaded(fitted.encode(AWKWARD_TEXTS)), expected, atol=1e-3)


def test_kim_preset_yields_to_named_settings_and_keeps_its_max_norm():
    clf = TextClassifier(**TINY, preset="kim", epochs=3, max_norm=0.5, padding="SAME")
    model = clf.fit(TEXTS, LABELS).model_
    convolutions = [model.get_layer(f"conv_{branch}") for branch in range(3)]
    assert [(c.kernel_size[0], c.padding) for c in convolutions] == [(w, "same") for w in (3, 4, 5)]
    norms = np.linalg.norm(model.get_layer("head").kernel, axis=0)
    assert 0.45 < norms.max() <= 0.5001


def test_the_seed_alone_decides_the_model():
    state = random.getstate()
    first, again, other = (TextClassifier(**QUICK, seed=s).fit(TEXTS, LABELS) for s in (3, 3, 4))
    assert random.getstate() == state
    for ours, theirs in zip(first.model_.weights, again.model_.weights, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert not np.array_equal(first.predict_proba(TEXTS), other.predict_proba(TEXTS))


def test_works_with_scikit_learn(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(["hello"])
    lower = FunctionTransformer(lambda texts: [text.lower() for text in texts])
    assert cross_val_score(make_pipeline(lower, clone(fitted)), TEXTS, LABELS, cv=2).mean() > 0.7
    search = GridSearchCV(clone(fitted), {"learning_rate": [1e-9, 0.01]}, cv=2).fit(TEXTS, LABELS)
    assert search.best_params_ == {"learning_rate": 0.01}


@pytest.mark.parametrize("check", CHECKS)
def test_passes_scikit_learns_checks_that_need_no_numeric_input(check):
    getattr(estimator_checks, f"check_{check}")("TextClassifier", TextClassifier(**QUICK))


def test_the_constructor_shows_every_setting_with_its_type_and_default():
    parameters = inspect.signature(TextClassifier).parameters
    assert list(parameters) == list(FIELDS)
    assert all(p.annotation is not p.empty for p in parameters.values())
    for name, parameter in parameters.items():
        assert parameter.default == (None if name in PRESETS["kim"] else FIELDS[name].default)


def test_pickles_without_the_training_texts(fitted):
    pickled = pickle.dumps(fitted)
    assert max(TEXTS, key=len).encode() not in pickled
    np.testing.assert_array_equal(
        pickle.loads(pickled).predict_proba(TEXTS), fitted.predict_proba(TEXTS)
    )


def test_takes_texts_in_any_container(fitted):
    series = pd.Series(TEXTS, index=np.arange(len(TEXTS))[::-1])
    for texts in [np.array(TEXTS), np.array(TEXTS, object), series, series.to_frame(), iter(TEXTS)]:
        np.testing.assert_array_equal(fitted.predict_proba(texts), fitted.predict_proba(TEXTS))
    from_series = clone(fitted).fit(series, pd.Series(LABELS))
    from_lists = clone(fitted).fit(TEXTS, LABELS)
    np.testing.assert_array_equal(from_series.predict_proba(TEXTS), from_lists.predict_proba(TEXTS))


def test_gives_one_finite_result_for_each_text(fitted):
    np.testing.assert_allclose(fitted.predict_proba(AWKWARD_TEXTS).sum(axis=1), 1, atol=1e-5)
    assert fitted.predict([]).shape == (0,) and fitted.predict_proba([]).shape == (0, 3)
    many = TEXTS * 200  # enough for several threads
    np.testing.assert_array_equal(fitted.predict_proba(many)[-120:], fitted.predict_proba(TEXTS))


@pytest.mark.parametrize(
    "texts, cause",
    [("hello", "list of texts"), (["a", None], "None"), (["a" * 10_000_001], "limit")],
    ids=["bare string", "missing", "huge"],
)
def test_refuses_what_is_not_a_list_of_texts(fitted, texts, cause):
    with pytest.raises(InputError, match=cause):
        fitted.predict(texts)


@pytest.mark.parametrize("names", [[1, 3, 5], [-1, 0, 1], ["01", "1", "NA"]])
def test_sorted_labels_come_back_as_given(names):
    rows = sorted(
        (names[list(CUES).index(label)], text) for text, label in zip(TEXTS, LABELS, strict=True)
    )
    labels, texts = zip(*rows, strict=True)
    clf = TextClassifier(**QUICK).fit(texts, labels)
    assert clf.predict(["noodles", "goal", "laptop"]).tolist() == names
    assert min(clf.history_["loss"]) > 0


def test_fitting_again_leaves_nothing_stale():
    clf = TextClassifier(**QUICK).fit(TEXTS, LABELS)
    assert clf.model_.output_shape[1] == clf.predict_proba(["a"]).shape[1] == 3
    clf.fit(TEXTS, [label == "food" for label in LABELS])
    assert clf.model_.output_shape[1] == 2
    assert clf.predict(["noodles", "goal"]).tolist() == [True, False]


def test_many_rare_classes_train_and_are_named(capsys):
    texts, labels = topic_rows(800)[0], [f"c{min(row // 2, 299):03}" for row in range(1, 801)]
    clf = TextClassifier(**TINY | {"verbose": True}, epochs=1).fit(texts, labels)
    assert len(clf.classes_) == 300 and "c000" in capsys.readouterr().err


def test_an_unseen_label_counts_as_an_error(fitted):
    assert fitted.score(["noodles", "noodles"], ["food", "music"]) == 0.5


@pytest.mark.parametrize(
    "given, labels, cause",
    [
        ({}, ["a"] * 120, "two classes"),
        ({}, [*LABELS[1:], None], "row 119 is missing"),
        ({}, [1.0, 2.0] * 59 + [float("nan")] * 2, "row 118 is missing"),
        ({}, LABELS[1:], "120 texts but 119 labels"),
        ({}, [[1, 0, 0], [0, 1]] * 60, "lengths run from 2 to 3"),
        ({"class_weight": dict.fromkeys(CUES, 0)}, LABELS, "not all 0"),
        ({"dropout": 1.5}, LABELS, "dropout must be"),
        ({"filter_sizes": []}, LABELS, "filter_sizes must be"),
        ({"padding": "causal"}, LABELS, r"same \| valid \| full"),
        ({"vectors": "missing/glove.txt"}, LABELS, "no vector file"),
        ({"class_weight": {"music": 2}}, LABELS, "music"),
    ],
)
def test_bad_input_is_refused_with_its_cause(given, labels, cause):
    with pytest.raises(InputError, match=cause):
        TextClassifier(**TINY | given).fit(TEXTS, labels)


def test_stops_early_and_keeps_the_best_dev_epoch():
    noisy = [
        random.Random(row).choice(list(CUES)) if row % 2 else name
        for row, name in enumerate(LABELS)
    ]
    clf = TextClassifier(**QUICK | {"epochs": 60, "learning_rate": 0.03}, patience=4, adversarial=0)
    dev = TEST[0][:40], TEST[1][:40]
    accuracies = clf.fit(TEXTS, noisy, dev=dev).history_["val_accuracy"]
    assert clf.best_epoch_ < len(accuracies) < 60
    assert clf.score(*dev) == pytest.approx(max(accuracies))


def test_callbacks_watch_steer_and_save(tmp_path):
    seen = []
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: seen.append(dict(logs))),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 if epoch < 2 else 0.0),
        keras.callbacks.EarlyStopping(patience=1, min_delta=1e-5),
        keras.callbacks.ModelCheckpoint(tmp_path / "last.keras"),
    ]
    clf = TextClassifier(**QUICK, calibrate=False).fit(TEXTS, LABELS, callbacks=callbacks)
    assert len(seen) == 3 and seen[1]["val_loss"] == pytest.approx(seen[2]["val_loss"], abs=1e-5)
    saved = keras.saving.load_model(tmp_path / "last.keras")
    np.testing.assert_allclose(saved(clf.encode(TEXTS)), clf.predict_proba(TEXTS), atol=1e-3)


def test_without_dev_rows_it_trains_for_exactly_the_epochs():
    clf = TextClassifier(**QUICK, dev_fraction=0, patience=1).fit(TEXTS, LABELS)
    assert list(clf.history_) == ["loss", "accuracy"] and len(clf.history_["loss"]) == 6


def test_long_texts_are_cut_for_training_only(capsys):
    clf = TextClassifier(**QUICK | {"verbose": True}, max_tokens=30, dev_fraction=0)
    clf.fit([*TEXTS, "noodles " * 50], [*LABELS, "food"])
    assert "1 texts are cut" in capsys.readouterr().err
    late_cues = ["the " * 50 + cue for cue in ["goal", "laptop"]]
    assert clf.predict(late_cues).tolist() == ["sport", "tech"]


def held_out_rows(texts, labels):
    allowed = np.ones(len(texts), bool)
    return validation_split(Examples.of(texts, labels).labels, text_keys(texts), 0.1, 0, allowed)


def test_validation_split_is_stratified_and_keeps_copies_together():
    texts = [f"text {row // 2}".upper() if row % 2 else f"text  {row // 2}" for row in range(400)]
    labels = ["rare" if row < 40 else "common" for row in range(400)]
    dev = held_out_rows(texts, labels)
    train = np.setdiff1d(np.arange(400), dev)
    assert (len(dev), (dev < 40).sum()) == (40, 4)
    assert not set(train // 2) & set(dev // 2)


def test_classes_too_small_for_a_dev_row_each_take_turns():
    assert len(held_out_rows([f"text {row}" for row in range(200)], np.arange(200) // 5)) == 20


def test_a_number_is_the_same_label_in_any_type():
    numbers = np.array([label == "food" for label in LABELS], float)
    clf = TextClassifier(**QUICK, class_weight={1: 2})
    clf.fit(TEXTS, numbers, dev=(TEXTS, numbers.astype(int)))
    scores = {clf.score(TEXTS, numbers.astype(kind)) for kind in (float, int, bool)}
    assert len(scores) == 1 and scores.pop() > 0.9


def test_one_phrase_in_a_long_text_can_decide_the_majority_label():
    def rows(count, seed):
        rng = random.Random(seed)
        texts = [rng.choices(FILLER, k=300) for _ in range(count)]
        labels = [row % 10 < 7 for row in range(count)]
        for words, label in zip(texts, labels, strict=True):
            words[rng.randrange(300)] = "refund" if label else "the"
        return [" ".join(words) for words in texts], labels

    clf = TextClassifier(**TINY | {"num_filters": 32}, refit=False).fit(*rows(1000, 0))
    assert clf.score(*rows(200, 1)) > 0.97


def test_held_out_rows_must_come_as_texts_and_labels(fitted, tmp_path):
    with pytest.raises(InputError, match=r"test must be \(texts, labels\)"):
        fitted.export(tmp_path, test="rows.csv")
    with pytest.raises(InputError, match="set dev_fraction"):
        tune(*topic_rows(30), dev=0.2)


def test_the_number_of_filters_follows_the_number_of_rows():
    def features(rows):
        clf = TextClassifier(**TINY | {"num_filters": None})
        return clf.build(["goal", "soup"] * (rows // 2), [0, 1] * (rows // 2)).features.output_shape

    assert [features(49_998), features(50_000)] == [(None, 3 * 64), (None, 3 * 128)]
