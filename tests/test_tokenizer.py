import unicodedata
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st
from recipes import load_encoder

from textcnn_keras import TextClassifier, load
from textcnn_keras.backend import tf
from textcnn_keras.data.audit import audit
from textcnn_keras.data.examples import Examples
from textcnn_keras.text.tokenizer import SPECIAL_TOKENS, Tokenizer, split_units
from textcnn_keras.text.vocabulary import choose_vocabulary, count_units

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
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
        ("Vi\u1ec7t", "Vi\u00ea\u0323t"),
        ("\u0628\u0651\u064e", "\u0628\u064e\u0651"),
        ("\u05d1\u05bc\u05b8", "\u05d1\u05b8\u05bc"),
        ("\u0e1c\u0e49\u0e39", "\u0e1c\u0e39\u0e49"),
        ("\u1fb4", "\u1fb3\u0301"),
        ("İYİ I\u0307YI\u0307", "iyi iyi"),
        ("ILIK", "ılık"),
        ("STRASSE", "Straße"),
        ("ｶﾞ", "ガ"),
        ("soft\u00adware", "software"),
    ],
)
def test_folds_case_width_and_composition(one, other):
    assert split_units([one]) == split_units([other])


@pytest.mark.parametrize("one, other", [("が", "か"), ("ดี", "ด"), ("schön", "schon"), ("że", "ze")])
def test_keeps_marks_that_change_a_word(one, other):
    assert split_units([one]) != split_units([other])


def test_a_word_is_cut_every_64_characters():
    assert split_units(["a" * 130 + "!"]) == [["a" * 64, "a" * 64, "aa", "!"]]
    assert TOKENIZER.tokenize(["a" * 66]) == [["a", *["##a"] * 63, "a", "##a"]]


def test_a_text_may_fold_to_many_times_its_length():
    ligatures = ["a", "\ufdfa" * 1000, "a"]  # each is 18 characters
    spelled_out = [unicodedata.normalize("NFKD", text) for text in ligatures]
    assert split_units(ligatures) == split_units(spelled_out)
    assert TOKENIZER.tokenize(ligatures) == [["a"], ["[UNK]"] * 15_000, ["a"]]


def test_splits_mixed_scripts_and_emoji():
    units = ["iphone15", "很好用", ",", "ok", "👍", "👍"]
    assert split_units(["iPhone15很好用，OK👍👍"]) == [units]


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_loses_nothing_of_the_training_texts(texts):
    units = split_units(texts)
    tokenizer = Tokenizer(choose_vocabulary([texts], count_units([texts]), [], 10_000))
    for text, tokens in zip(units, tokenizer.tokenize(texts), strict=True):
        assert "".join(token.removeprefix("##") for token in tokens) == "".join(text)


@given(st.lists(st.text("unbelivaA 很好吃!é"), max_size=6))
def test_a_text_is_cut_alike_alone_in_a_batch_and_decomposed(texts):
    alone = [TOKENIZER.tokenize([unicodedata.normalize("NFD", text)])[0] for text in texts]
    assert TOKENIZER.tokenize(texts) == alone


# Letters and marks of many combining classes, composed and not.
MARKED = (
    "aeiIİıêệżᾳب ב\u0e1cか한\u1112\u1161\u200d\u0301\u0302\u0307\u0323\u0328\u0344\u0345"
    "\u064e\u0651\u05b8\u05bc\u0e39\u0e49\u3099\u0f71\u0f73"
)


@pytest.fixture(scope="module", params=["every mark", "few marks, shrunk", "format 1"])
def routes(request, tmp_path_factory):
    """A text's ids from Python, the SavedModel and the manual's recipe."""
    folder, size = tmp_path_factory.mktemp("exports"), None
    texts = [MARKED, "a", "i"]
    if request.param == "few marks, shrunk":
        texts, size = ["ê\u0e49", "a", "i"], "100kB"
    parent = FORMAT_1 if request.param == "format 1" else None  # its table is inherited
    clf = TextClassifier(**TINY, epochs=1).fit(texts, ["food", "sport", "tech"], start_from=parent)
    clf.export(folder / "litert", format="litert", max_size=size)
    recipe = load_encoder(folder / "litert")
    if size:
        return request.param, [recipe]
    clf.export(folder / "graph")
    graph = tf.saved_model.load(str(folder / "graph"))
    return request.param, [recipe, clf.encode, lambda texts: graph.token_ids(tf.constant(texts))]


@given(st.lists(st.text(MARKED, max_size=12), min_size=1, max_size=8))
def test_equivalent_texts_get_the_same_ids_on_every_route(routes, texts):
    model, encoders = routes
    forms = [[unicodedata.normalize(form, text) for text in texts] for form in ("NFC", "NFD")]
    found = [
        [[int(i) for i in row if i] for row in np.asarray(encode(batch))]
        for batch in ([texts] if model == "format 1" else [texts, *forms])
        for encode in encoders
    ]
    assert all(ids == found[0] for ids in found)


def test_every_character_equals_its_decomposition_between_marks():
    characters = [c for c in map(chr, range(0x30000)) if unicodedata.decomposition(c)]
    texts = [f"a\u0345\u0301{character}\u0323\u0334" for character in characters]
    assert split_units(texts) == split_units([unicodedata.normalize("NFD", t) for t in texts])


def test_a_format_1_model_keeps_its_tokens():
    model = load(FORMAT_1)
    assert model.tokenize(["İt", "ıt"]) == [["i", "[UNK]", "##t"], ["[UNK]", "##t"]]


def test_spans_cover_words_as_they_were_typed():
    words = ["I\u0307YI\u0307", "v\u00ea\u0323", "İYİ", "ve\u0302\u0323"]
    text = " ".join(words)
    _, spans = Tokenizer([*SPECIAL_TOKENS, "iyi", "ve\u0323\u0302"]).encode_with_spans(text)
    assert [text[start:end] for start, end in spans] == words


def test_the_audit_sees_copies_in_another_unicode_form():
    train = Examples.of(["Vi\u1ec7t", "Vie\u0323\u0302t", "İYİ", "iyi"], [0, 1, 0, 0])
    found = audit(train, Examples.of(["Vi\u00ea\u0323t"], [0]))
    assert (found.duplicates, found.conflicts, found.test.overlap) == (2, 1, 1)


def test_vocabulary_never_comes_from_dev_rows():
    labels = ["pos", "neg"] * 5
    texts = [f"{word} {noun}" for noun in "abcde" for word in ("good", "bad")]
    dev = [f"{text} zebra 斑马" for text in texts], labels
    clf = TextClassifier(**TINY, epochs=1).fit(texts, labels, dev=dev)
    assert clf.tokenize(["good", "斑"]) == [["good"], ["[UNK]"]]
    assert clf.tokenize(["zebra"]) != [["zebra"]]


def test_max_vocabulary_puts_training_tokens_before_other_entries():
    vocabulary = choose_vocabulary(
        [["cat"]], count_units([["cat"]]), ["the", "dog", "cat", "fox"], 11
    )
    assert len(vocabulary) == 11
    assert {"cat", "the", "dog"} <= set(vocabulary) and "fox" not in vocabulary
