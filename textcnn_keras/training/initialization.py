"""The model that training starts from: a new one, or a saved one with room for more."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textcnn_keras.backend import keras
from textcnn_keras.config import CHANNELS, Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels, codes_in
from textcnn_keras.models import build_graph
from textcnn_keras.models.parts import KerasParts
from textcnn_keras.progress import Progress
from textcnn_keras.rounding import rounded
from textcnn_keras.text.tokenizer import SPECIAL_TOKENS, Tokenizer
from textcnn_keras.trained import Trained
from textcnn_keras.training.distribution import from_chief, strategy
from textcnn_keras.training.optimizers import serializable
from textcnn_keras.training.provenance import encoder_record
from textcnn_keras.vectors.languages import encoder_for
from textcnn_keras.vectors.sources import extended_tokenizer, initial_embedding, kind_of
from textcnn_keras.vectors.table import Vectors

PRETRAINED_RATE, SHRINKAGE = 0.2, 0.3
FILTERS, MANY_ROWS = 64, 50_000  # only so many rows repay twice the filters


def new_model(
    texts: Sequence[str], labels: Labels, settings: Settings, progress: Progress
) -> Trained:
    """Only the embeddings have weights yet."""
    if kind_of(settings.vectors) == "auto":
        settings = replace(settings, vectors=encoder_for(texts))
    tokenizer, rows, random_share = initial_embedding(texts, settings, progress)
    [rows] = from_chief({"rows": [rows]})["rows"]  # rounding differs between machines
    source = settings.vectors if isinstance(settings.vectors, str) else "KeyedVectors"
    encoder = encoder_record(source) if kind_of(settings.vectors) == "encoder" else None
    # Good vectors are spoilt by fast steps, and random ones are useless without them.
    rate = settings.embedding_rate or round(PRETRAINED_RATE + 2 * random_share, 2)
    settings = replace(settings, embedding_dim=rows.shape[1], vectors=source, embedding_rate=rate)
    usual_filters = 2 * FILTERS if len(labels) >= MANY_ROWS else FILTERS
    settings = replace(settings, num_filters=settings.num_filters or usual_filters)
    weights = {channel: [rows] for channel in CHANNELS[settings.channels]}
    return _untrained(settings, tokenizer, weights, labels, {"encoder": encoder})


def extended_model(
    parent: Trained, texts: Sequence[str], labels: Labels, settings: Settings, progress: Progress
) -> Trained:
    """`parent` with rows for the new tokens of `texts`, and outputs for the new classes."""
    old_tokens, special = parent.tokenizer.vocabulary, len(SPECIAL_TOKENS)
    tokenizer = extended_tokenizer(parent, texts, settings.max_vocabulary)
    weights = dict(parent.weights)
    for channel in CHANNELS[settings.channels]:
        known = Vectors(old_tokens[special:], weights[channel][0][special:])
        rows, _ = known.rows_for(tokenizer, settings.seed)
        weights[channel] = [np.concatenate([weights[channel][0][:special], rows[special:]])]
    if parent.is_rounded:
        first = CHANNELS[settings.channels][0]
        weights[first] = [rounded(weights[first][0])]  # which changes only the new rows

    classes = labels.classes
    old_head, old_bias = weights["head"]
    head = np.zeros((len(old_head), len(classes)), np.float32)
    bias = np.zeros(len(classes), np.float32)
    places = codes_in(classes, parent.classes)
    head[:, places], bias[places] = old_head, old_bias * parent.temperature
    progress.note(
        f"Continuing with {len({*tokenizer.vocabulary} - {*old_tokens}):,} new tokens "
        f"and {len(classes) - len(parent.classes)} new classes."
    )
    rate = settings.embedding_rate or parent.settings.embedding_rate
    settings = replace(settings, embedding_rate=rate)
    lineage = {"id": parent.id, "created": parent.provenance.get("created")}
    provenance = {"encoder": parent.provenance.get("encoder"), "parent": lineage}
    return _untrained(settings, tokenizer, weights | {"head": [head, bias]}, labels, provenance)


def untrained_parts(examples: Examples, settings: Settings) -> KerasParts:
    model = new_model(examples.texts, examples.labels, settings, Progress(settings.verbose))
    model = replace(model, settings=serializable(model.settings))
    return KerasParts(starting_graph(model, examples.labels), model)


def starting_graph(model: Trained, labels: Labels) -> keras.Model:
    with strategy().scope():
        graph = build_graph(model)
    if model.multi_label and "head" not in model.weights:
        # From a bias of 0, a text too short to wake the filters would get every label at one half.
        odds = (labels.counts() + 1) / (len(labels) - labels.counts() + 1)
        graph.get_layer("head").bias.assign(np.log(odds))
    return graph


def shrink_for_new_classes(graph: keras.Model) -> None:
    """Shrink the filters, and clear the head's kernel.

    A model that knows its old rows by heart learns nothing from them of where a new class ends,
    and would give that class every text that it is unsure of.
    """
    for layer in graph.layers:
        for weights in layer.weights if isinstance(layer, keras.layers.Conv1D) else ():
            weights.assign(SHRINKAGE * weights)
    head = graph.get_layer("head").kernel
    head.assign(0 * head)


def _untrained(
    settings: Settings, tokenizer: Tokenizer, weights: dict, labels: Labels, provenance: dict
) -> Trained:
    priors = () if labels.multi_label else tuple((labels.counts() / max(len(labels), 1)).tolist())
    return Trained(
        settings,
        tokenizer,
        labels.classes,
        weights,
        labels.multi_label,
        priors=priors,
        indicator=labels.indicator,
        provenance=provenance,
    )
