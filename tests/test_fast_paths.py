"""The two engines and the look-up predictor, held to the plain Keras graph."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from conftest import AWKWARD_TEXTS, FILLER, TINY, multi_label_rows, run_python, topic_rows

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.loading import load, predictor_for
from textcnn_keras.metrics import selection_measure
from textcnn_keras.models import build_graph, weights_of
from textcnn_keras.progress import Progress
from textcnn_keras.rounding import rounded
from textcnn_keras.store import writing_model
from textcnn_keras.training.initialization import new_model
from textcnn_keras.training.keras_step import KerasTrainer
from textcnn_keras.training.numba_step import NumbaTrainer
from textcnn_keras.training.objectives import loss_and_metrics
from textcnn_keras.training.optimizers import make_optimizer

PADDINGS = ["same", "valid", "full"]
CHANNELS = ["multichannel", "static", "non-static"]


def random_model(rows=topic_rows, scale=1.0, **given):
    """Examples with awkward texts and uneven weights, and a model with random weights."""
    rng = np.random.default_rng(0)
    texts, labels = rows(20)
    texts[:4] = ["", "ok", "zzqx a", "goal " * 30]
    examples = Examples.of(texts, labels, rng.uniform(0.5, 2, len(texts)))
    defaults = {"filter_sizes": (1, 2, 2, 5), "num_filters": 70, "dropout": 0.3, "adversarial": 0}
    settings = Settings.of(**TINY | defaults | given)
    # Enough texts for each word to get an entry.
    model = new_model([*texts, *rows(200)[0]], examples.labels, settings, Progress(False))
    weights = {
        name: [rng.normal(0, 0.15 * scale, array.shape).astype("float32") for array in arrays]
        for name, arrays in weights_of(build_graph(model)).items()
    }
    return examples, replace(model, weights=weights)


def trained_on_one_batch(kind, examples, model, steps=1, epsilon=0.0, **given):
    """The trainer after some steps on all the examples, and its last logs."""
    settings = Settings.of(
        **vars(model.settings) | {"learning_rate": 0, "embedding_rate": 1} | given
    )
    graph, measure = build_graph(model), selection_measure(examples.labels, settings)
    trainer = kind(graph.input, graph.output)
    objective = loss_and_metrics(settings, measure, len(model.classes))
    trainer.compile(make_optimizer(settings, 10), **objective, settings=settings, epsilon=epsilon)
    batch = (
        model.tokenizer.encode(examples.texts).padded(),
        *examples.targets(np.arange(len(examples))),
    )
    for _ in range(steps):
        logs = trainer.train_on_batch(*batch, return_dict=True)
    trainer.reset_metrics()
    return trainer, logs, trainer.test_on_batch(*batch, return_dict=True)


def assert_engines_agree(examples, model, atol=2e-6, **given):
    (numba, *ours), (stock, *theirs) = (
        trained_on_one_batch(kind, examples, model, **given)
        for kind in (NumbaTrainer, KerasTrainer)
    )
    for our_logs, their_logs in zip(ours, theirs, strict=True):
        assert our_logs == pytest.approx(their_logs, rel=1e-3)
    state = ([*trainer.weights, *trainer.optimizer.variables] for trainer in (numba, stock))
    for our_variable, their_variable in zip(*state, strict=True):
        np.testing.assert_allclose(our_variable, their_variable, atol=atol, rtol=1e-3)
    moved = np.abs(numba.get_layer("conv_1").kernel - model.weights["conv_1"][0])
    assert moved.max() > 100 * atol
    return numba


@pytest.mark.parametrize(
    "given",
    [{}, {"rows": multi_label_rows}, {"loss": "squared-error", "pooling": "average"}],
    ids=["softmax", "multi-label", "other"],
)
def test_the_keras_step_follows_the_graphs_gradient_with_dropout(given):
    examples, model = random_model(**given)
    targets, weights = examples.targets(np.arange(len(examples)))
    graph = build_graph(model)
    mask = (tf.random.stateless_uniform((20, 280), (0, 0)).numpy() >= 0.3) / 0.7
    with tf.GradientTape() as tape:
        body = keras.Model(graph.input, graph.get_layer("features").output)
        features = body(model.tokenizer.encode(examples.texts).padded())
        probabilities = graph.get_layer("head")(features * mask)
        if "loss" in given:
            losses = tf.reduce_sum((targets - probabilities) ** 2, axis=1)
        elif model.multi_label:
            losses = keras.losses.binary_crossentropy(targets, probabilities) * targets.shape[1]
        else:
            losses = keras.losses.categorical_crossentropy(targets, probabilities)
        loss = tf.reduce_mean(losses * weights)
    expected = tape.gradient(loss, graph.trainable_variables)

    # With plain SGD at rate 1, a step moves each weight by its gradient.
    trainer, logs, _ = trained_on_one_batch(
        KerasTrainer, examples, model, optimizer="sgd", learning_rate=1
    )
    assert logs["loss"] == pytest.approx(float(loss), rel=1e-5)
    for old, new, gradient in zip(
        graph.trainable_variables, trainer.trainable_variables, expected, strict=True
    ):
        gradient = tf.convert_to_tensor(gradient).numpy()
        assert np.abs(gradient).max() > 1e-4
        np.testing.assert_allclose(old - new, gradient, atol=2e-6, rtol=1e-3)


@pytest.mark.parametrize(
    "given",
    [
        *({"padding": p, "channels": c} for p, c in zip(PADDINGS, CHANNELS, strict=True)),
        {"rows": multi_label_rows, "max_norm": 0.5},
    ],
    ids=[*PADDINGS, "multi-label"],
)
def test_both_engines_make_the_same_update_with_dropout(given):
    assert_engines_agree(*random_model(**given), optimizer="sgd", learning_rate=1)


@pytest.mark.parametrize("optimizer", ["adam", "adadelta"])
def test_both_engines_keep_the_same_optimizer_state(optimizer):
    assert_engines_agree(*random_model(), 5e-5, steps=4, optimizer=optimizer, embedding_rate=0.5)


def test_both_engines_take_the_same_adversarial_step():
    # With one window in each text, the perturbation cannot change which window wins.
    examples, model = random_model(padding="valid", filter_sizes=(3, 4))
    examples = replace(examples, texts=[f"the {word} today" for word in FILLER[:10] * 2])
    biases = {name: [model.weights[name][0], np.full(70, 2, "f")] for name in ["conv_0", "conv_1"]}
    model, sgd = replace(model, weights=model.weights | biases), {"optimizer": "sgd"}
    perturbed = assert_engines_agree(examples, model, epsilon=0.5, **sgd)
    doubled, *_ = trained_on_one_batch(NumbaTrainer, examples, model, learning_rate=0.2, **sgd)
    assert (
        np.abs(perturbed.get_layer("conv_0").kernel - doubled.get_layer("conv_0").kernel).max()
        > 1e-4
    )


@pytest.mark.parametrize(
    "name, dense",
    [
        ("adam", keras.optimizers.Adam(0.1)),
        ("adadelta", keras.optimizers.Adadelta(0.1, 0.95, 1e-6)),
    ],
)
def test_lazy_optimizers_follow_keras_and_leave_other_rows_alone(name, dense):
    settings = Settings.of(optimizer=name, learning_rate=0.1, embedding_rate=1, decay=False)
    lazy, rng = make_optimizer(settings, 5), np.random.default_rng(0)
    table, rows = (keras.Variable(np.ones((size, 4), "float32")) for size in (5, 2))
    for _ in range(5):
        uses = rng.normal(size=(3, 4)).astype("float32")
        lazy.apply([tf.IndexedSlices(tf.constant(uses), tf.constant([1, 3, 1]), [5, 4])], [table])
        dense.apply([tf.constant([uses[0] + uses[2], uses[1]])], [rows])
    np.testing.assert_allclose(table.numpy()[[1, 3]], rows.numpy(), atol=1e-5)
    assert (table.numpy()[[0, 2, 4]] == 1).all()


def check_predictor(model):
    texts = [*AWKWARD_TEXTS, *topic_rows(200, seed=1)[0]]
    predictor = predictor_for(model)
    probabilities = predictor.predict_proba(texts)
    np.testing.assert_allclose(
        probabilities, build_graph(model)(predictor.encode(texts)), atol=1e-3
    )
    assert probabilities.std(axis=0).max() > 0.01
    return probabilities, np.concatenate([predictor.predict_proba([text]) for text in texts[:20]])


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("padding", PADDINGS)
def test_lookup_predictor_matches_the_graph_in_any_batch(padding, channels):
    _, model = random_model(padding=padding, channels=channels)
    together, alone = check_predictor(replace(model, temperature=0.7))
    np.testing.assert_array_equal(together[:20], alone)


def test_a_loaded_embedding_stays_in_8_bits_and_scores_alike(tmp_path):
    texts, model = topic_rows(200, seed=1)[0], random_model()[1]
    frozen, trainable = rounded(model.weights["frozen"][0]), model.weights["trainable"][0]
    trainable[::2] = frozen[::2]  # rows that training never met
    model = replace(model, weights=model.weights | {"frozen": [frozen], "trainable": [trainable]})
    with writing_model(tmp_path, model := model.rounded_like(model)):
        pass
    loaded, expected = load(tmp_path), check_predictor(model)[0][len(AWKWARD_TEXTS) :]
    assert len(pickle.dumps(loaded)) < len(pickle.dumps(predictor_for(model))) - 2 * frozen.size
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict_proba(texts), expected)
    np.testing.assert_allclose(loaded.model_(loaded.encode(texts)), expected, atol=1e-3)


def test_lookup_predictor_matches_a_multi_label_graph():
    check_predictor(random_model(multi_label_rows)[1])


def test_lookup_predictor_stays_exact_with_large_weights():
    check_predictor(random_model(scale=8)[1])


@pytest.mark.parametrize(
    "given",
    [
        {"architecture": "rnn", "rnn_units": 30},
        {"stride": 2, "activation": "sigmoid", "scale": 3},
        {"stride": 3, "padding": "valid", "activation": "tanh"},
        {"blocks": 3, "padding": "full"},
        {"blocks": 2, "pooling": "average", "scale": 2},
    ],
)
def test_other_models_score_a_text_the_same_in_any_batch(given):
    together, alone = check_predictor(random_model(**given)[1])
    np.testing.assert_allclose(together[:20], alone, atol=1e-5)


def test_token_ids_of_another_integer_type_score_the_same(fitted):
    model = fitted.predictor_
    tokens = model.tokenizer.encode(topic_rows(9)[0])
    other = tokens._make([tokens.ids.astype(np.int64), tokens.offsets.astype(np.int32)])
    np.testing.assert_array_equal(model.score_tokens(tokens), model.score_tokens(other))


def test_a_user_with_no_home_can_predict(model_folder):
    script = f"""
import os, pwd
os.environ.pop("HOME", None), os.environ.pop("XDG_CACHE_HOME", None)
pwd.getpwuid = lambda user: {{}}[user]
from textcnn_keras import load
from textcnn_keras.kernels import native
print(load({str(model_folder)!r}).predict(["goal"])[0], native._read("absent"))
"""
    assert run_python("-c", script).stdout == "sport None\n"
