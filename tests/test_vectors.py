import gzip
import os
import pickle
import socket
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import QUICK, SHARED, needs_shared, run_python, topic_rows, write_rows

from textcnn_keras import InputError, TextClassifier, load, load_dataset
from textcnn_keras.vectors.languages import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, encoder_for

TEXTS, LABELS = topic_rows(120)
WORDS = ["Noodles", "goal", "unseen", "足球比赛", "好吃"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype("float32")
LINES = "".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(WORDS, TABLE, strict=True))
RECORDS = [f"{word} ".encode() + row.tobytes() for word, row in zip(WORDS, TABLE, strict=True)]
FORMS = {
    "glove": LINES.encode(),
    "word2vec text": f"5 4\n{LINES}".encode(),
    "saved on Windows": f"5 4\n{LINES}\n".replace("\n", " \r\n").encode("utf-8-sig"),
    "binary": b"5 4\n" + b"".join(RECORDS),
    "binary with newlines, gzipped": gzip.compress(b"5 4\n" + b"\n".join(RECORDS)),
    "bad rows": f"a b 1 2 3 4\n{LINES}".encode()
    + b"\xe5\xa5 1 2 3 4\ngoal 0 0 0 0\nit nan 1 1 1\nwe 1\n",
}


def fit(vectors, **given):
    settings = QUICK | {"epochs": 2, "vectors": vectors} | given
    return TextClassifier(**settings).fit(TEXTS, LABELS)


def rows_of(clf, words, channel="frozen"):
    ids = clf.encode(words)
    assert ids.shape == (len(words), 1)
    return clf.model_.get_layer(channel).get_weights()[0][ids[:, 0]]


@pytest.mark.parametrize("form", FORMS)
def test_vector_files_are_told_apart_without_flags(tmp_path, capsys, form):
    (tmp_path / "vectors").write_bytes(FORMS[form])
    clf = fit(tmp_path / "vectors", verbose=True)
    np.testing.assert_array_equal(rows_of(clf, WORDS), TABLE)
    assert np.abs(rows_of(clf, ["goal"], "trainable") - TABLE[1]).max() > 1e-3
    assert clf.tokenize(["今天足球比赛很好吃"])[0].count("足球比赛") == 1
    notes = capsys.readouterr().err
    assert "coverage" in notes and f"skipped {5 if form == 'bad rows' else 0} " in notes


def test_keyed_vectors_stay_frozen_and_the_model_saves(tmp_path):
    # All that we read of gensim's class. gensim has no wheel for Python 3.14.
    keyed = SimpleNamespace(index_to_key=WORDS, vectors=TABLE, vector_size=4)
    clf = fit(keyed, channels="static")
    np.testing.assert_array_equal(rows_of(clf, WORDS), TABLE)
    clf.save(tmp_path)
    assert load(tmp_path).tokenize(["unseen"]) == [["unseen"]]


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"fastText \.bin"),
        (pickle.dumps({}), "pickle"),
        (FORMS["binary"][:-6], "cut off"),
        (f"9 4\n{LINES}".encode(), "cut off"),
        (gzip.compress(FORMS["glove"])[:-20], "cut off"),
        (b"label,text\nfood,tasty soup\n", "no usable vector"),
        (b"", "no usable vector"),
    ],
    ids=["fastText", "pickle", "short binary", "short text", "short gzip", "table", "empty"],
)
def test_other_files_are_refused_by_name(tmp_path, content, cause):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        fit(tmp_path / "vectors")


@needs_shared
@pytest.mark.parametrize(
    "name, first_and_last",  # of the vectors of "the" and "said", as gensim 4.4 reads them
    [
        ("word2vec_text.txt", [[-0.56111, -1.4161], [-0.50233, -1.48421]]),
        ("word2vec_binary.bin", [[0.42145, 0.24868], [3.19375, 0.98924]]),
        ("glove_no_header.txt", [[0.418, -0.78581], [0.38973, 1.2018]]),
        ("lee_fasttext.vec", [[-0.65992, 0.09976], [-1.0615, -0.26099]]),
    ],
)
def test_real_vector_files_are_read(name, first_and_last):
    rows = rows_of(fit(SHARED / "formats" / name), ["the", "said"])
    np.testing.assert_allclose(rows[:, [0, -1]], first_and_last, atol=1e-5)


def test_word2vec_puts_words_of_like_use_together():
    rng = np.random.default_rng(0)
    topics = [["rice", "soup"], ["chess", "golf"]]
    topics = [
        [*words, *(words[0] + a + b for a in "abcdefghij" for b in "abcdefghij")]
        for words in topics
    ]
    texts = [" ".join(rng.choice(topics[row % 2], 8)) for row in range(600)]
    clf = TextClassifier(**QUICK | {"vectors": "word2vec", "epochs": 1}).fit(texts, [0, 1] * 300)
    rice, soup, chess = rows_of(clf, ["rice", "soup", "chess"])
    assert np.linalg.norm(rice - soup) < np.linalg.norm(rice - chess) / 2


def test_the_encoder_goes_by_language_and_script():
    sample = load_dataset("sample").texts
    english = [text for text in sample if text.isascii()][::6]
    german = ["Der Zug kam heute schon wieder viel zu spät", "Das Essen war wirklich lecker"] * 20
    assert encoder_for(english) == ENGLISH_ENCODER
    assert {encoder_for(texts) for texts in (sample, german, english + german * 4)} == {
        MULTILINGUAL_ENCODER
    }


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTCNN_CACHE", str(tmp_path / "cache"))


def test_an_encoder_is_distilled_once_and_covers_what_it_lacks(encoder, capsys):
    first = fit(encoder, verbose=True)
    assert "Distilling" in capsys.readouterr().err
    again = fit(encoder, verbose=True)
    assert "Distilling" not in capsys.readouterr().err
    np.testing.assert_array_equal(first.predict_proba(TEXTS), again.predict_proba(TEXTS))
    assert first.tokenize(["noodles unseen 足球"]) == [["noodle", "##s", "unseen", "足球"]]
    assert not any("[UNK]" in tokens for tokens in first.tokenize(TEXTS))


def test_with_no_network_it_fails_and_names_the_ways_out(tmp_path):
    data = write_rows(tmp_path / "topics.tsv", TEXTS, LABELS)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{closed.getsockname()[1]}"
        offline = os.environ | {"HF_ENDPOINT": mirror, "HF_HOME": str(tmp_path / "hub")}
        done = run_python("-m", "textcnn_keras.train", data, cwd=tmp_path, env=offline)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert all(
        way in done.stderr for way in [mirror, "HF_ENDPOINT", "folder", "--vectors word2vec"]
    )
