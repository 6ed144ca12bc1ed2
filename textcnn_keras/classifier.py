"""The scikit-learn estimator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from textcnn_keras.config import FIELDS, Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.distillation.label_names import with_described_classes
from textcnn_keras.errors import InputError
from textcnn_keras.inference.explanation import Explanation
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.loading import predictor_for
from textcnn_keras.metrics import Scores, evaluate
from textcnn_keras.progress import Progress
from textcnn_keras.store import read_model
from textcnn_keras.text.texts import as_text_list, check_texts
from textcnn_keras.trained import Trained
from textcnn_keras.training.checks import (
    check_abstention,
    check_continuation,
    check_task,
    check_unlabelled,
)
from textcnn_keras.workspace import in_use, remove_abandoned

if TYPE_CHECKING:
    import keras

    from textcnn_keras.export import Exported
    from textcnn_keras.models.parts import KerasParts
    from textcnn_keras.report.page import Report
    from textcnn_keras.saving import Saved
    from textcnn_keras.training.pipeline import TrainingResult

type LabelledTexts = tuple[Iterable[str], Iterable[Any]]


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Kim's TextCNN as a scikit-learn estimator, from raw texts to labels.

    Each keyword is a setting, and docs/settings.md lists them all. A keyword that is left at None
    takes its value from `preset`. Once fitted, the estimator has the prediction methods of a
    `Predictor`: `predict`, `predict_proba`, `top_k`, `explain`, `top_phrases`, `embed`,
    `tokenize` and `encode`.

    Attributes:
        classes_: the labels, sorted.
        model_: a copy of the Keras model, which maps the token ids from `encode` to probabilities.
        history_: the loss and the scores of each epoch, by name, as in a Keras history.
        best_epoch_: the epoch whose weights were kept, counted from 1.

    >>> clf = TextClassifier(vectors="random", verbose=False).fit(texts, labels)
    >>> clf.predict(["noodles", "今天足球比赛"]).tolist()
    ['food', 'sport']
    """

    def __init__(
        self,
        *,
        preset: str = Settings.preset,
        architecture: str = Settings.architecture,
        vectors: Any = Settings.vectors,
        channels: str = Settings.channels,
        embedding_dim: int | None = None,
        filter_sizes: Sequence[int] | None = None,
        num_filters: int | None = None,
        padding: str | None = None,
        activation: str = Settings.activation,
        pooling: str = Settings.pooling,
        stride: int = Settings.stride,
        blocks: int = Settings.blocks,
        rnn_cell: str = Settings.rnn_cell,
        rnn_units: int = Settings.rnn_units,
        dropout: float | None = None,
        max_norm: float | None = None,
        max_vocabulary: int = Settings.max_vocabulary,
        max_tokens: int = Settings.max_tokens,
        engine: str = Settings.engine,
        optimizer: "str | keras.Optimizer | None" = None,
        learning_rate: float = Settings.learning_rate,
        embedding_rate: float | None = None,
        decay: bool | None = None,
        adversarial: float | None = None,
        skimming: float | None = None,
        token_dropout: float | None = None,
        synthetic_text: float = Settings.synthetic_text,
        loss: str = Settings.loss,
        class_weight: str | Mapping[Any, float] = Settings.class_weight,
        batch_size: int = Settings.batch_size,
        epochs: int | None = None,
        patience: int = Settings.patience,
        dev_fraction: float = Settings.dev_fraction,
        refit: bool | None = None,
        calibrate: bool = Settings.calibrate,
        none_label: Any = Settings.none_label,
        min_precision: float | None = Settings.min_precision,
        seed: int = Settings.seed,
        verbose: bool = Settings.verbose,
    ) -> None:
        given = locals()
        for name in FIELDS:
            setattr(self, name, given[name])

    def fit(
        self,
        X: Iterable[str],
        y: Iterable[Any],
        dev: LabelledTexts | None = None,
        sample_weight: Iterable[float] | None = None,
        callbacks: Sequence[Any] | None = None,
        *,
        unlabelled: Iterable[str] = (),
        descriptions: Mapping[Any, str] | None = None,
        start_from: str | Path | None = None,
        checkpoints: str | Path | None = None,
    ) -> Self:
        """Train a model on labelled texts, replacing any earlier one.

        Args:
            X: the texts, as a list, an array or a Series of strings.
            y: a label for each text, or a soft label such as `{"sport": 0.9, "food": 0.1}`. For
                a multi-label task, a list of labels for each text, or an indicator matrix.
            dev: a validation set as `(texts, labels)`. By default, a share of the rows is held out.
            sample_weight: the weight of each row in the loss.
            callbacks: Keras callbacks.
            unlabelled: texts of the same kind without labels, to learn from by knowledge
                distillation.
            descriptions: a few words on each label, as `{label: description}`. With `unlabelled`,
                a described label needs no rows, so `X` and `y` may be empty.
            start_from: the folder of a saved model to continue training. New words and classes
                are added, and the rows that it was trained on need not be given again.
            checkpoints: a folder for checkpoints, so that the same call can resume after an
                interruption.

        Returns:
            This estimator.
        """
        check_texts(unlabelled := as_text_list(unlabelled))
        return self.fit_examples(
            Examples.of(X, y, sample_weight, may_be_empty=bool(descriptions)),
            Examples.of_pair(dev, "dev"),
            callbacks=callbacks or (),
            unlabelled=unlabelled,
            descriptions=descriptions,
            start_from=start_from,
            checkpoints=checkpoints,
        )

    def fit_examples(
        self,
        examples: Examples,
        dev: Examples | None = None,
        *,
        callbacks: Sequence[Any] = (),
        unlabelled: Sequence[str] = (),
        descriptions: Mapping[Any, str] | None = None,
        start_from: str | Path | None = None,
        checkpoints: str | Path | None = None,
    ) -> Self:
        """As `fit`, for examples that the readers have spooled to disk."""
        parent = read_model(start_from).with_none_as_class() if start_from else None
        examples = with_described_classes(examples, descriptions or {}, bool(unlabelled))
        if parent:
            check_continuation(examples.labels, parent, any(map(str.strip, unlabelled)))
            examples = examples.with_more_classes(parent.classes.tolist())
        settings = self._settings(parent)
        check_abstention(examples, dev, settings, continues=parent is not None)
        if examples.labels.multi_label:  # any other task learns `none_label` as one more class
            examples = examples.without(settings.none_label)
        check_task(examples, dev, settings, Progress(settings.verbose))
        check_unlabelled(examples, unlabelled, descriptions or {}, settings)

        from textcnn_keras.training.distribution import is_chief
        from textcnn_keras.training.pipeline import train

        folder = Path(checkpoints) if checkpoints else None
        with ExitStack() as locks:
            locks.enter_context(in_use(folder if is_chief() else None))
            result = train(
                examples, settings, dev, callbacks, unlabelled, descriptions or {}, parent, folder
            )
            return self._fitted(result.trained, replace(result, locks=locks.pop_all()))

    def build(self, X: Iterable[str], y: Iterable[Any]) -> "KerasParts":
        """Build the untrained Keras model and its tokenizer, for you to compile and fit.

        Args:
            X: the training texts, which decide the vocabulary and the pretrained embeddings.
            y: their labels, which decide the output layer.

        Returns:
            `KerasParts`, which `from_keras` takes back after training. This estimator is unchanged.
        """
        examples, settings = Examples.of(X, y), self._settings()
        if settings.abstains:
            raise InputError("Only `fit` chooses a threshold. Drop none_label and min_precision.")
        check_task(examples, None, settings, Progress(settings.verbose))
        from textcnn_keras.training.initialization import untrained_parts

        return untrained_parts(examples, settings)

    def to_keras(self) -> "KerasParts":
        """Return `KerasParts` with a copy of the fitted Keras model, and its tokenizer."""
        check_is_fitted(self)
        from textcnn_keras.models import build_graph
        from textcnn_keras.models.parts import KerasParts

        return KerasParts(build_graph(self.trained_), self.trained_)

    @classmethod
    def from_keras(cls, parts: "KerasParts") -> Self:
        """Make a fitted estimator from a Keras model that you have trained, to save or export it.

        Args:
            parts: the result of `build` or `to_keras`. The model's weights may have changed, but
                not its layers.

        Returns:
            An estimator with a copy of those weights.
        """
        from textcnn_keras.training.provenance import stamp

        trained = parts.trained()
        trained = replace(trained, provenance=stamp() | trained.provenance)
        return cls(**vars(trained.settings))._fitted(trained)

    @cached_property
    def model_(self) -> "keras.Model":
        return self.to_keras().model

    @cached_property
    def predictor_(self) -> Predictor:
        """What `load` would return for this model."""
        check_is_fitted(self)
        return predictor_for(self.trained_)

    def predict(self, X: Iterable[str], threshold: float | None = None) -> Any:
        """Predict each text's label. This and the next methods are those of `Predictor`."""
        return self.predictor_.predict(X, threshold)

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        return self.predictor_.predict_proba(X)

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        return self.predictor_.embed(texts)

    def top_k(self, texts: Iterable[str], k: int = 3) -> list[list[tuple[Any, float]]]:
        return self.predictor_.top_k(texts, k)

    def explain(self, text: str, label: Any = None) -> Explanation:
        return self.predictor_.explain(text, label)

    def top_phrases(self, texts: Iterable[str], k: int = 10) -> dict[Any, list[tuple[str, float]]]:
        return self.predictor_.top_phrases(texts, k)

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        return self.predictor_.tokenize(texts)

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        return self.predictor_.encode(texts)

    def score(self, X: Iterable[str], y: Iterable[Any], sample_weight: Any = None) -> float:
        """Return the accuracy on labelled texts.

        In a multi-label task, a text counts as right only if it gets exactly its labels. A
        rejection is right only for a row that is labelled `none_label`.
        """
        examples = Examples.of(X, y, sample_weight)
        right = evaluate(self.predictor_, examples).right_rows
        return float(np.average(right, weights=examples.weights))

    def report(self, X: Iterable[str] | None = None, y: Any = None) -> "Report":
        """Make an HTML report with scores, charts, mistakes and a baseline. It quotes your texts.

        Args:
            X: test texts. Without them, the report describes the validation set.
            y: their labels.

        Returns:
            A `Report`, which is displayed in a notebook and has `save(path)`.

        >>> "Confusion matrix" in clf.report(texts, labels).html
        True
        """
        return self.report_examples(None if X is None else Examples.of(X, y))

    def report_examples(self, test: Examples | None) -> "Report":
        """As `report`, for examples that the readers have spooled to disk."""
        check_is_fitted(self)
        from textcnn_keras.report.page import build_report

        training = self.trained_.settings, self.history_, self.best_epoch_
        if not (result := self.result_):
            return build_report(self.predictor_, *training, test=test)
        validation = result.split.validation, result.validation_probabilities
        rows = result.trained_on if test else result.split.train  # for the baseline to learn from
        return build_report(self.predictor_, *training, rows, validation, test)

    def save(self, folder: str | Path, *, report: "Report | None" = None) -> None:
        """Save the model to a folder for `load`, and write the full report beside the folder.

        Args:
            folder: a new or empty folder, or one that holds a model, which is replaced atomically.
            report: a report on a test set, to save in place of the one on the validation set.

        Raises:
            OSError: if a file cannot be written. When only the SavedModel fails, the model has
                been saved, and the message says so.

        >>> clf.save("topics")
        >>> load("topics").classes_.tolist()
        ['food', 'sport', 'tech']
        """
        test = report.scores if report and report.of_test else None
        if error := self.save_all_possible(folder, lambda: report or self.report(), test).error:
            raise error

    def save_all_possible(
        self, folder: str | Path, report: Callable[[], "Report"], test: Scores | None = None
    ) -> "Saved":
        """As `save`, but a SavedModel's failure is returned with the report, and not raised."""
        check_is_fitted(self)
        from textcnn_keras.saving import save

        trained, record = self.trained_, self.trained_.provenance
        if test:
            scores = record.get("scores", {}) | {"test": test.figures()}
            trained = replace(trained, provenance=record | {"scores": scores})
        saved = save(trained, folder := Path(folder).expanduser(), report)
        if self.result_:
            for path in self.result_.checkpoints:
                path.unlink(missing_ok=True)
            self.result_.locks.close()
        remove_abandoned(folder)
        return saved

    def export(
        self,
        folder: str | Path,
        format: str = "savedmodel",
        max_size: int | str | None = None,
        test: LabelledTexts | None = None,
    ) -> "Exported":
        """Export the model for another runtime, or in a smaller size.

        Args:
            folder: a new or empty folder, or an earlier export to replace.
            format: "savedmodel", "onnx", "litert", "textcnn" (a folder for `load`) or "serving"
                (a SavedModel that is added to `folder` as its next version).
            max_size: a number of bytes, or a string such as "2MB". The model is pruned and
                quantized until the folder fits.
            test: `(texts, labels)` on which to score the model before and after the export.

        Returns:
            An `Exported`, with the folder, its size in bytes, and those scores.

        >>> clf.export("small", "litert", max_size="1MB").size <= 1_000_000
        True
        """
        check_is_fitted(self)
        from textcnn_keras.export import export

        return export(self.trained_, folder, format, max_size, Examples.of_pair(test, "test"))

    def _settings(self, parent: Trained | None = None) -> Settings:
        """A continued model abstains as its parent did, unless told otherwise."""
        given = self.get_params(deep=False)
        for name in ("none_label", "min_precision"):
            if parent and given[name] is None:
                given[name] = getattr(parent.settings, name)
        return Settings.of(**given)

    def _fitted(self, trained: Trained, result: "TrainingResult | None" = None) -> Self:
        for derived in {"model_", "predictor_"} & set(vars(self)):
            delattr(self, derived)
        self.trained_, self.classes_, self.result_ = trained, trained.classes, result
        self.history_, self.best_epoch_ = (result.history, result.best_epoch) if result else ({}, 0)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the training texts, and what can be built again."""
        state = {
            k: v for k, v in super().__getstate__().items() if k not in ("model_", "predictor_")
        }
        return state | {"result_": None} if "result_" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags
