"""Every setting, once. Keywords, flags, the manifest and the settings page derive from this."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any

from textcnn_keras.errors import InputError


@dataclass(frozen=True)
class Allowed:
    """The values that a setting takes. `read` returns the plain form of one, or raises."""

    description: str
    read: Callable[[Any], Any]


def _number(kind: type, description: str, test: Callable[[Any], bool]) -> Allowed:
    def read(value: Any) -> Any:
        number = kind(value) if isinstance(value, str) else value
        if not (isinstance(number, Integral if kind is int else Real) and test(number)):
            raise ValueError
        return kind(number)

    return Allowed(description, read)


def _whole(least: int, most: int) -> Allowed:
    return _number(int, f"a whole number from {least} to {most:,}", lambda n: least <= n <= most)


def _one_of(*names: str) -> Allowed:
    return Allowed(" | ".join(names), lambda name: names[names.index(str(name).lower())])


def _read_widths(value: Any) -> tuple[int, ...]:
    widths = value.strip("[]()").replace(",", " ").split() if isinstance(value, str) else value
    if not len(widths):
        raise ValueError
    return tuple(_whole(1, 64).read(width) for width in widths)


def _read_switch(value: Any) -> bool:
    return bool([False, True].index(value))


def _read_vectors(value: Any) -> Any:
    return value if hasattr(value, "index_to_key") else os.fspath(value)


def _read_optimizer(value: Any) -> Any:
    """A name, a Keras optimizer, or the configuration of one."""
    is_keras = hasattr(value, "update_step") or (isinstance(value, dict) and "config" in value)
    return value if is_keras else _one_of(*LEARNING_RATES).read(value)


def _read_class_weight(value: Any) -> Any:
    if isinstance(value, str) and "=" in value:
        value = dict(pair.rsplit("=", 1) for pair in value.split(","))
    if isinstance(value, Mapping):
        return {str(name).strip(): _SIZE.read(weight) for name, weight in value.items()}
    return _one_of("none", "balanced").read(value)


def _read_label(value: Any) -> Any:
    label = value.item() if hasattr(value, "item") else value
    if not isinstance(label, str | Real) or label == "" or label != label:
        raise ValueError
    return label


_FRACTION = _number(float, "a number from 0 to below 1", lambda n: 0 <= n < 1)
_SIZE = _number(float, "a number, 0 or more", lambda n: 0 <= n < math.inf)
_WIDTHS = Allowed("widths from 1 to 64, such as 3,4,5", _read_widths)
_VECTORS = Allowed("auto | random | word2vec | FILE | ENCODER", _read_vectors)
_OPTIMIZER = Allowed("adam | adadelta | sgd", _read_optimizer)
_CLASS_WEIGHT = Allowed("none | balanced | LABEL=WEIGHT,...", _read_class_weight)
SWITCH = Allowed("true or false", _read_switch)


def _setting(default: Any, allowed: Allowed, meaning: str) -> Any:
    return field(default=default, metadata={"allowed": allowed, "meaning": meaning})


@dataclass(frozen=True)
class Settings:
    preset: str = _setting(
        "default",
        _one_of("default", "kim", "best"),
        "The recipe: ours, the paper's, or ours with distillation. A named setting overrides it.",
    )

    # The model
    architecture: str = _setting("cnn", _one_of("cnn", "rnn"), "TextCNN or TextRNN.")
    vectors: Any = _setting("auto", _VECTORS, "Where the embeddings start from.")
    channels: str = _setting(
        "multichannel",
        _one_of("multichannel", "static", "non-static"),
        "A frozen embedding, a trainable one, or the sum of both.",
    )
    embedding_dim: int = _setting(
        256, _whole(1, 4096), "Size of a token's vector. A vector file brings its own."
    )
    filter_sizes: tuple[int, ...] = _setting((1, 2, 4), _WIDTHS, "The width of each branch.")
    num_filters: int = _setting(
        0, _whole(0, 4096), "Feature maps in each branch; 0 means 64, or 128 from 50,000 rows on."
    )
    padding: str = _setting(
        "same",
        _one_of("same", "valid", "full"),
        "Keep the length, drop incomplete windows, or pad width - 1 on both sides.",
    )
    activation: str = _setting("relu", _one_of("relu", "tanh", "sigmoid"), "After each filter.")
    pooling: str = _setting("max", _one_of("max", "average"), "How a map becomes one number.")
    stride: int = _setting(1, _whole(1, 64), "Tokens from one window to the next.")
    blocks: int = _setting(
        1, _whole(1, 8), "Convolutions stacked in each branch, with pooling by 2 between them."
    )
    rnn_cell: str = _setting("lstm", _one_of("lstm", "gru"), "The TextRNN's cell.")
    rnn_units: int = _setting(128, _whole(1, 4096), "The TextRNN's state size, each way.")
    dropout: float = _setting(0.3, _FRACTION, "Share of the features dropped in training.")
    max_norm: float = _setting(
        0.0, _SIZE, "Longest allowed norm of a class's output weights; 0 is no limit."
    )

    # The tokens
    max_vocabulary: int = _setting(
        35_000,
        _whole(16, 5_000_000),
        "Most tokens to know: training tokens first, then the vectors' frequent entries.",
    )
    max_tokens: int = _setting(
        1000, _whole(1, 10_000_000), "Where training cuts a text. Prediction reads all of it."
    )

    # Training
    engine: str = _setting(
        "auto",
        _one_of("auto", "keras", "numba"),
        "What computes the steps. auto takes Numba for the default layers on a CPU.",
    )
    optimizer: Any = _setting(
        "adam", _OPTIMIZER, "The update rule. In Python, also a Keras optimizer."
    )
    learning_rate: float = _setting(
        0.0,
        _SIZE,
        "Step size; 0 means 0.0025 for Adam, 1 for Adadelta, 0.1 for SGD, or an optimizer's own.",
    )
    embedding_rate: float = _setting(
        0.0,
        _SIZE,
        "The trainable embedding's step size, as a multiple of learning_rate; "
        "0 means from 0.2 for pretrained vectors to 2.2 for random ones.",
    )
    decay: bool = _setting(
        True, SWITCH, "Lower the learning rate linearly to zero, unless it has a schedule."
    )
    adversarial: float = _setting(
        0.12,
        _SIZE,
        "Adversarial training (FGM): the perturbation's norm, as a share of a token vector's.",
    )
    skimming: float = _setting(
        0.75,
        _FRACTION,
        "Span dropout: the share of a long text dropped at first. It falls to zero.",
    )
    token_dropout: float = _setting(
        0.3,
        _FRACTION,
        "The same for single tokens, in Chinese, Thai and other scripts written without spaces.",
    )
    synthetic_text: float = _setting(
        1.0,
        _number(float, "a number from 0 to 10", lambda n: 0 <= n <= 10),
        "How much synthetic text the teacher labels in distillation, as a multiple of the usual.",
    )
    loss: str = _setting(
        "cross-entropy", _one_of("cross-entropy", "squared-error"), "What training lowers."
    )
    class_weight: Any = _setting("none", _CLASS_WEIGHT, "How much each class's rows count.")
    batch_size: int = _setting(50, _whole(1, 65_536), "Texts in one step.")
    epochs: int = _setting(
        0, _whole(0, 1_000_000), "Most passes over the data; 0 chooses by the amount of data."
    )
    patience: int = _setting(
        5, _whole(0, 1_000_000), "Stop after this many epochs without a better validation score."
    )
    dev_fraction: float = _setting(
        0.1, _FRACTION, "Share of rows held out for validation; 0 trains on all for `epochs`."
    )
    refit: bool = _setting(
        True, SWITCH, "End with half as many epochs again on all rows, the held-out ones too."
    )
    calibrate: bool = _setting(
        True, SWITCH, "Fit the probabilities' temperature on the validation rows."
    )
    none_label: Any = _setting(
        None,
        Allowed("a label", _read_label),
        "The label of rows that belong to no class. Texts like them are predicted as None.",
    )
    min_precision: float | None = _setting(
        None, _FRACTION, "Predict None where needed, so that this share of the answers is right."
    )
    seed: int = _setting(0, _whole(0, 2**31 - 1), "The same seed gives the same model.")
    verbose: bool = _setting(True, SWITCH, "Show progress and notes on standard error.")

    @classmethod
    def of(cls, **given: Any) -> Settings:
        """Check the given settings and fill in the rest from the preset. None means not given."""
        named = {name: _read(name, value) for name, value in given.items() if value is not None}
        settings = cls(**PRESETS[named.get("preset", cls.preset)] | named)
        if settings.engine == "numba" and not settings.numba_applies:
            raise InputError(
                "engine='numba' needs a CNN with ReLU, max pooling, stride 1, one block and the "
                "cross-entropy loss. Choose engine='auto'."
            )
        if settings.named_optimizer:
            usual = LEARNING_RATES[settings.optimizer]
        else:
            usual = float(getattr(settings.optimizer, "learning_rate", 0))
        return replace(settings, learning_rate=settings.learning_rate or usual)

    @property
    def abstains(self) -> bool:
        return self.none_label is not None or bool(self.min_precision)

    @property
    def named_optimizer(self) -> bool:
        return isinstance(self.optimizer, str)

    @property
    def numba_applies(self) -> bool:
        return self.lookup_applies and self.loss == "cross-entropy"

    @property
    def lookup_applies(self) -> bool:
        """Whether convolution can be done by table look-up, as the Numba kernels do it."""
        shape = self.architecture, self.activation, self.pooling, self.stride, self.blocks
        return shape == ("cnn", "relu", "max", 1, 1)


@dataclass(frozen=True)
class Shape:
    """What the data decides about the graph."""

    vocabulary_size: int
    classes: int
    multi_label: bool = False
    temperature: float = 1.0
    blank: tuple[float, ...] = ()  # the probabilities of a text with no known token, if fixed
    none_output: bool = False  # whether the head has one more output, for "none of these"


CHANNELS = {
    "multichannel": ("frozen", "trainable"),
    "static": ("frozen",),
    "non-static": ("trainable",),
}

LEARNING_RATES = {"adam": 0.0025, "adadelta": 1.0, "sgd": 0.1}
ADADELTA = {"rho": 0.95, "epsilon": 1e-6}  # the paper's

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "best": {"embedding_dim": 300, "num_filters": 128},
    "kim": {
        "embedding_dim": 300,
        "filter_sizes": (3, 4, 5),
        "num_filters": 100,
        "padding": "full",
        "max_norm": 1.5,  # the paper's 3: it halves the weights after training, and Keras does not
        "optimizer": "adadelta",
        "embedding_rate": 1.0,
        "decay": False,
        "adversarial": 0.0,
        "skimming": 0.0,
        "token_dropout": 0.0,
        "dropout": 0.5,
        "epochs": 25,
        "refit": False,
    },
}

FIELDS = {setting.name: setting for setting in fields(Settings)}


def continuing(earlier: Settings, given: Settings) -> Settings:
    """The layers and vectors of an earlier model, to be trained as `given` says."""
    names = list(FIELDS)
    layers = names[names.index("architecture") : names.index("dropout")]
    return Settings.of(**vars(given) | {name: getattr(earlier, name) for name in layers})


def spelled(value: Any) -> str:
    """A setting's value as a flag takes it."""
    if value is None:
        return "unset"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


def padding_widths(width: int, padding: str) -> tuple[int, int]:
    """The zero vectors that a filter sees before and after a text."""
    return {"valid": (0, 0), "same": ((width - 1) // 2, width // 2), "full": (width - 1,) * 2}[
        padding
    ]


def _read(name: str, value: Any) -> Any:
    if name not in FIELDS:
        raise InputError(f"There is no setting '{name}'. The settings are: {', '.join(FIELDS)}.")
    allowed = FIELDS[name].metadata["allowed"]
    try:
        return allowed.read(value)
    except TypeError, ValueError:
        raise InputError(f"{name} must be {allowed.description}, but got {value!r}.") from None
