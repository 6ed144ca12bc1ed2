"""Everything that a trained model is, as plain data."""

from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from textcnn_keras.confidence import confidence
from textcnn_keras.config import CHANNELS, Settings, Shape
from textcnn_keras.rounding import Quantized, rounded
from textcnn_keras.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Trained:
    settings: Settings
    tokenizer: Tokenizer
    classes: np.ndarray
    weights: dict[str, list[np.ndarray]]  # each Keras layer's `get_weights()`, by its name
    multi_label: bool = False
    temperature: float = 1.0
    thresholds: tuple[float, ...] = ()  # one for each class of a multi-label model
    priors: tuple[float, ...] = ()  # a single-label model's answer to a text with no known token
    indicator: bool = False  # whether the labels came, and go back, as a matrix of 0 and 1
    # Bloom filters of the texts that it and its ancestors trained on. None: it cannot tell.
    seen_texts: tuple[np.ndarray, ...] | None = None
    read_with: dict[str, Any] | None = None  # the columns that its training file was read from
    min_confidence: float = 0.0  # under which a single-label model abstains
    none_output: bool = False  # whether the head ends in an output for `none_label`
    provenance: dict[str, Any] = field(default_factory=dict)
    id: str | None = None  # of the folder that it was read from

    @property
    def shape(self) -> Shape:
        classes = len(self.classes)
        blank = (0.0,) * classes if self.multi_label else self.priors
        head = self.multi_label, self.temperature, blank, self.none_output
        return Shape(len(self.tokenizer), classes, *head)

    def decision_thresholds(self) -> np.ndarray:
        return np.array(self.thresholds or [0.5] * len(self.classes), np.float32)

    def abstained(self, probabilities: np.ndarray) -> np.ndarray:
        """Which texts a single-label model gives no class."""
        if not self.min_confidence:
            return np.zeros(len(probabilities), bool)
        return confidence(probabilities) < self.min_confidence

    def with_none_as_class(self) -> Trained:
        """As training sees the model: `none_label` is one more class."""
        if not self.none_output:
            return self
        classes, priors = np.append(self.classes, self.settings.none_label), (*self.priors, 0.0)
        return replace(self, classes=classes, priors=priors, none_output=False)

    def embedding(self) -> np.ndarray:
        """The sum of the channels: all that a filter ever sees of them."""
        tables = [self.weights[name][0] for name in CHANNELS[self.settings.channels]]
        return reduce(add, map(np.asarray, tables))

    def with_one_channel(self) -> Trained:
        """A model of half the size that gives the same scores."""
        kept = {k: v for k, v in self.weights.items() if k not in CHANNELS["multichannel"]}
        weights = kept | {"frozen": [self.embedding()]}
        return replace(self, settings=replace(self.settings, channels="static"), weights=weights)

    @property
    def is_rounded(self) -> bool:
        """Whether the first channel is in 8 bits, as the vectors that we make ourselves start."""
        [table] = self.weights[CHANNELS[self.settings.channels][0]]
        return Quantized.exactly(table) is not None

    def rounded_like(self, start: Trained) -> Trained:
        """With the rows that training moved in 8 bits again, if they were so at the `start`.

        The sum of the channels is rounded, since that is what prediction and the exports hold.
        """
        if "trainable" not in self.weights or not start.is_rounded:
            return self
        [frozen] = self.weights.get("frozen", [0])
        trainable = rounded(self.embedding()) - frozen
        return replace(self, weights=self.weights | {"trainable": [trainable]})

    def check_shapes(self) -> None:
        """The compiled kernels check no bounds, so the parts of a loaded model must agree."""
        settings, dim = self.settings, self.settings.embedding_dim
        expected: dict[str, list[tuple[int, ...]]] = {
            name: [(len(self.tokenizer), dim)] for name in CHANNELS[settings.channels]
        }
        features = len(self.weights["head"][0])
        if settings.architecture == "cnn":
            filters = settings.num_filters
            features = filters * len(settings.filter_sizes)
            for branch, width in enumerate(settings.filter_sizes):
                expected[f"conv_{branch}"] = [(width, dim, filters), (filters,)]
        outputs = len(self.classes) + self.none_output
        expected["head"] = [(features, outputs), (outputs,)]
        for name, shapes in expected.items():
            if [array.shape for array in self.weights[name]] != shapes:
                raise ValueError(f"the weights of '{name}' do not fit the manifest")
