import unicodedata
from collections import Counter

import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st

from textcnn_keras import TextClassifier
from textcnn_keras.text.tokenizer import SPECIAL_TOKENS, Tokenizer, split_units
from textcnn_keras.text.vocabulary import choose_vocabulary

ENTRIES = ["un", "##believ", "##able", "##a", "a", "好", "好吃", "吃", "很", "5", "##g", "!"]
TOKENIZER = Tokenizer([*SPECIAL_TOKENS, *ENTRIES])


@pytest.mark.parametrize(
    "text, tokens",
    [
        ("Unbelievable!!", ["un", "##believ", "##able", "!", "!"]),
        ("很好吃5G很好", ["很", "好吃", "5", "##g", "很", "好"]),
        ("able", ["a", "[UNK]", "[UNK]", "[UNK]"]),
        (" \t\u3000\u200b", []),
    ],
)
def test_takes_the_longest_entry(text, tokens):
    assert TOKENIZER.tokenize([text]) == [tokens]


@pytest.mark.parametrize(
    "one, other",
    [
        ("ÉCOLE Я", "école я"),
        ("ＡＢＣ１２３", "abc123"),
        ("caf\u00e9", "cafe\u0301"),
        ("Vi\u1ec7t", "Vie\u0323\u0302t"),
        ("ti\u1ebfng ng\u1ef1a", "ti\u00ea\u0301ng ng\u01b0\u0323a"),
        ("STRASSE", "Straße"),
        ("ｶﾞ", "ガ"),
        ("soft\u00adware", "software"),
    ],
)
def test_folds_case_width_and_composition(one, other):
    assert split_units([one]) == split_units([other])


@pytest.mark.parametrize("one, other", [("が", "か"), ("ดี", "ด"), ("schön", "schon")])
def test_keeps_marks_that_change_a_word(one, other):
    assert split_units([one]) != split_units([other])


def test_splits_mixed_scripts_and_emoji():
    units = ["iphone15", "很好用", ",", "ok", "👍", "👍"]
    assert split_units(["iPhone15很好用，OK👍👍"]) == [units]


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_loses_nothing_of_the_training_texts(texts):
    units = split_units(texts)
    counts = Counter(unit for text in units for unit in text)
    tokenizer = Tokenizer(choose_vocabulary(counts, [], 10_000))
    for text, tokens in zip(units, tokenizer.tokenize(texts), strict=True):
        assert "".join(token.removeprefix("##") for token in tokens) == "".join(text)


@given(st.lists(st.text("unbelivaA 很好吃!é"), max_size=6))
def test_a_text_is_cut_alike_alone_in_a_batch_and_decomposed(texts):
    alone = [TOKENIZER.tokenize([unicodedata.normalize("NFD", text)])[0] for text in texts]
    assert TOKENIZER.tokenize(texts) == alone


def test_vocabulary_never_comes_from_dev_rows():
    texts, labels = ["good film", "bad film"] * 5, ["pos", "neg"] * 5
    dev = ["good zebra", "bad zebra 斑马"] * 5, labels
    clf = TextClassifier(**TINY, epochs=1).fit(texts, labels, dev=dev)
    assert clf.tokenize(["good", "斑"]) == [["good"], ["[UNK]"]]
    assert clf.tokenize(["zebra"]) != [["zebra"]]


def test_max_vocabulary_puts_training_tokens_before_other_entries():
    vocabulary = choose_vocabulary(Counter({"cat": 9}), ["the", "dog", "cat", "fox"], 11)
    assert len(vocabulary) == 11
    assert {"cat", "the", "dog"} <= set(vocabulary) and "fox" not in vocabulary
