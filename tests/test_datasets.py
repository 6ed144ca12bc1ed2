"""Named data sets, fetched from a server on this machine."""

import hashlib
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from textcnn_keras.cli.first_run import NEW_TEXTS
from textcnn_keras.data import datasets
from textcnn_keras.data.datasets import load_dataset
from textcnn_keras.errors import InputError

UPSTREAM = Path(__file__).parents[2] / "shared" / "upstream"
REVIEWS = 'label,review\n1,好吃\n0,"slow, cold"\n'.encode()


class Reviews(SimpleHTTPRequestHandler):
    """Answers every request with the same small file."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(REVIEWS)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Starts a server for the data sets, and gives back the function that stops it."""
    monkeypatch.setenv("TEXTCNN_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def stop():
        for server in servers:
            server.shutdown()
            server.server_close()

    def start(handler):
        servers.append(server := HTTPServer(("127.0.0.1", 0), handler))
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TEXTCNN_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        return stop

    yield start
    stop()


def test_the_sample_has_as_many_rows_of_each_class_in_both_languages():
    sample = load_dataset("sample")
    counts = Counter(zip(sample.labels, map(str.isascii, sample.texts), strict=True))
    assert list(counts.values()) == [280, 120] * 4
    assert len(set(sample.texts)) == 1600
    assert sample.test_texts is None
    assert "model-written" in sample.credit


def test_no_row_of_the_sample_is_a_near_copy_of_another():
    """Copies among the held-out rows would flatter the model. So would the first run's texts."""
    texts = [*load_dataset("sample").texts, *NEW_TEXTS]
    ngrams = CountVectorizer(analyzer="char", ngram_range=(4, 4), binary=True).fit_transform(texts)
    shared, sizes = (ngrams @ ngrams.T).toarray(), ngrams.getnnz(axis=1)
    jaccard = shared / (sizes + sizes[:, None] - shared)
    assert np.triu(jaccard, 1).max() < 0.5


def test_a_download_is_kept_and_a_damaged_copy_is_not_used(serve, monkeypatch, tmp_path):
    monkeypatch.setitem(datasets.CHECKSUMS, "waimai_10k.csv", hashlib.sha256(REVIEWS).hexdigest())
    stop = serve(Reviews)
    first = load_dataset("waimai")
    assert (first.texts, first.labels) == (["好吃", "slow, cold"], ["positive", "negative"])
    stop()
    assert load_dataset("waimai") == first
    next(tmp_path.rglob("*.csv")).write_bytes(REVIEWS[:-5])
    with pytest.raises(InputError, match=r"Could not download.*TEXTCNN_DATA_URL"):
        load_dataset("waimai")


def test_other_bytes_are_refused_and_not_kept(serve, tmp_path):
    serve(Reviews)
    with pytest.raises(InputError, match="checksum"):
        load_dataset("waimai")
    assert not list(tmp_path.rglob("*.csv"))


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="mr, trec, banking77, waimai"):
        load_dataset("imdb")


@pytest.mark.skipif(not UPSTREAM.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "rows", "test_rows", "classes"),
    [
        ("mr", 10662, 0, 2),
        ("trec", 5452, 500, 6),
        ("banking77", 10003, 3080, 77),
        ("waimai", 11987, 0, 2),
    ],
)
def test_the_published_bytes(serve, name, rows, test_rows, classes):
    serve(partial(SimpleHTTPRequestHandler, directory=UPSTREAM))
    found = load_dataset(name)
    assert (len(found.texts), len(found.test_texts or [])) == (rows, test_rows)
    assert len({*found.labels, *(found.test_labels or [])}) == classes
