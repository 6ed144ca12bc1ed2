"""The public names for reading files. The code is in `textcnn_keras.readers`."""

from textcnn_keras.readers.labelled import Reading, read_examples
from textcnn_keras.readers.options import ReadOptions

__all__ = ["ReadOptions", "Reading", "read_examples"]
