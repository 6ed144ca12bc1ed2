"""`python -m textcnn_keras.train`: the same as `python -m textcnn_keras train`."""

import sys

from textcnn_keras.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
