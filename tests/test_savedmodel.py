import json

import numpy as np
import pytest
from conftest import AWKWARD_TEXTS, multi_label_rows, run_python, topic_rows
from hypothesis import given
from hypothesis import strategies as st

from textcnn_keras import InputError
from textcnn_keras.backend import tf

WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["textcnn_keras"] = sys.modules["keras"] = None
import tensorflow as tf
signatures = tf.saved_model.load(sys.argv[1]).signatures
answer = signatures["serving_default"](text=tf.constant(json.load(sys.stdin)))
print(json.dumps({
    "probabilities": answer["probabilities"].numpy().tolist(),
    "label": [name.decode() for name in answer["label"].numpy()],
    "classes": [name.decode() for name in signatures["classes"]()["classes"].numpy()],
}))
"""


@pytest.fixture(scope="module")
def served(model_folder):
    return tf.saved_model.load(str(model_folder / "savedmodel" / "1"))


def test_takes_raw_text_without_this_package(fitted, model_folder):
    texts = [*AWKWARD_TEXTS, *topic_rows(600, seed=1)[0]]
    done = run_python(
        "-c", WITHOUT_THE_PACKAGE, model_folder / "savedmodel/1", input=json.dumps(texts)
    )
    answer = json.loads(done.stdout)
    np.testing.assert_allclose(answer["probabilities"], fitted.predict_proba(texts), atol=1e-3)
    assert answer["label"] == fitted.predict(texts).tolist()
    assert answer["classes"] == fitted.classes_.tolist()


@pytest.mark.parametrize("texts", [[], [""], ["", " ", "\u200b"]])
def test_takes_batches_with_no_tokens(fitted, served, texts):
    probabilities = served(tf.constant(texts, tf.string))["probabilities"].numpy()
    assert probabilities.shape == (len(texts), 3)
    np.testing.assert_allclose(probabilities, fitted.predict_proba(texts), atol=1e-3)


FRAGMENTS = st.one_of(
    st.text(max_size=8),
    st.sampled_from(
        ["noodles", "GOAL", "好吃", "今天", " ", "é", "ﬁ", "が", "ｶﾞ", "##", "[PAD]", "\0"]
    ),
    st.sampled_from(["the" * 30, "面条" * 40, "한국어", "ไม่ดี", "👍🏽", "\U000e0041", "ﷺ"]),
)


@given(st.lists(st.lists(FRAGMENTS, max_size=8).map("".join), min_size=1, max_size=12))
def test_tokenises_as_python_does(fitted, served, texts):
    ours = fitted.encode(texts)
    theirs = served.token_ids(tf.constant(texts)).numpy()
    assert [row[row > 0].tolist() for row in theirs] == [row[row > 0].tolist() for row in ours]


def test_tokenises_every_character_as_python_does(fitted, served):
    codes = [code for code in range(0x40100) if not 0xD800 <= code < 0xE000]
    texts = ["a".join(map(chr, codes[start : start + 500])) for start in range(0, len(codes), 500)]
    np.testing.assert_array_equal(served.token_ids(tf.constant(texts)), fitted.encode(texts))


def test_multi_label_model_says_which_labels_apply(fitted_multi_label, tmp_path):
    texts, _ = multi_label_rows(30, seed=1)
    fitted_multi_label.export(tmp_path / "1")
    applies = tf.saved_model.load(str(tmp_path / "1"))(tf.constant(texts))["applies"].numpy()
    names = [fitted_multi_label.classes_[row].tolist() for row in applies]
    assert names == fitted_multi_label.predict(texts)


def test_export_replaces_only_an_export(fitted, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(InputError, match="new or empty folder"):
        fitted.export(tmp_path)
    with pytest.raises(InputError, match="format must be"):
        fitted.export(tmp_path / "new", format="pdf")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
    fitted.export(tmp_path / "1")
    fitted.export(tmp_path / "1")
    assert tf.saved_model.contains_saved_model(tmp_path / "1")
