import io
import json
import sys

import numpy as np
import pytest
from conftest import AWKWARD_TEXTS, CUES, TINY, topic_rows, write_rows
from scipy.special import logit

from textcnn_keras import InputError, TextClassifier

TEXTS = [*AWKWARD_TEXTS, "we saw a new chip today", "ﬁne ½ ｎｏｏｄｌｅｓ İ e\u0301 한글 面条"]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_contributions_add_up_to_the_models_own_scores(fitted, text):
    explanations = [fitted.explain(text, label) for label in fitted.classes_]
    for found in explanations:
        total = found.bias + sum(span.contribution for span in found.spans)
        assert total == pytest.approx(found.logit, abs=1e-4)
        assert all(span.text == text[span.start : span.end] != "" for span in found.spans)
        assert "".join(stretch for stretch, _ in found.highlights()) == text
    log_probabilities = np.log(fitted.predict_proba([text])[0])
    logits = [found.logit for found in explanations]
    np.testing.assert_allclose(np.diff(logits), np.diff(log_probabilities), atol=1e-3)


def test_a_multi_label_logit_is_the_log_odds(fitted_multi_label):
    found = fitted_multi_label.explain("we saw the goal", "tech")
    odds = logit(fitted_multi_label.predict_proba(["we saw the goal"])[0, 2])
    assert found.bias + sum(s.contribution for s in found.spans) == pytest.approx(odds, abs=1e-3)


@pytest.mark.parametrize(
    ("cue", "label"), [("noodles", "food"), ("ＬＡＰＴＯＰ", "tech"), ("足球", "sport")]
)
def test_a_planted_cue_ranks_first_at_its_place_in_the_original(fitted, cue, label):
    before = "ﬃ ﬃ ﬃ 🙂 we  saw it 今天 and the "
    found = fitted.explain(f"{before}{cue} was really a")
    first = found.spans[0]
    assert found.label == label
    assert first.start < len(before) + len(cue) and first.end > len(before)


@pytest.mark.parametrize(
    "word", ["goalkeepers", "goal's", "ｇｏａｌe\u0301a", "go\u00adals", "goalمی\u200cخواهم"]
)
def test_a_word_of_several_tokens_is_shown_whole(fitted, word):
    found = fitted.explain(f"we saw {word} today", "sport")
    assert len(fitted.tokenize([word])[0]) > 1
    assert {w for span in found.spans for w in span.text.split()} == {"we", "saw", word, "today"}
    assert (word, 1) in found.highlights()
    assert found.bias + sum(s.contribution for s in found.spans) == pytest.approx(found.logit)
    for phrase, _ in fitted.top_phrases([f"{word} {word}"])[fitted.predict([word])[0]]:
        assert set(phrase.split()) == {word}


def test_unspaced_text_is_not_one_word(fitted):
    spans = fitted.explain("我们今天足球很很很很很").spans
    assert "足" in spans[0].text or "球" in spans[0].text
    assert max(len(span.text) for span in spans) < 11


def test_an_excerpt_keeps_the_strongest_span(fitted):
    short = fitted.explain("we saw it " * 500 + "noodles" + " it was" * 500, "food").excerpt(80)
    assert 82 <= len(short.text) <= 86 and "noodles" in short.text
    assert set(short.text.strip("…").split()) == {"we", "saw", "it", "was", "noodles"}
    assert short.spans and all(s.text == short.text[s.start : s.end] for s in short.spans)


def test_each_class_is_led_by_its_own_cues(fitted):
    for label, phrases in fitted.top_phrases(topic_rows(90)[0], k=2).items():
        assert len(phrases) == 2
        assert all(any(p in cue or cue in p for cue in CUES[label]) for p, _ in phrases)


def test_phrases_come_alike_from_a_stream_and_a_list(fitted):
    texts = topic_rows(30)[0]
    assert fitted.top_phrases(iter(texts)) == fitted.top_phrases(texts)
    with pytest.raises(InputError, match="single one"):
        fitted.top_phrases(texts[0])


def test_the_notebook_view_escapes_the_text(fitted):
    html = fitted.explain("<script>goal</script> & <img src=x>")._repr_html_()
    assert "<script" not in html and "<img" not in html and "&lt;" in html


def test_an_rnn_refuses_and_its_report_has_no_highlights():
    texts, labels = topic_rows(30)
    rnn = TextClassifier(**TINY, architecture="rnn", rnn_units=4, epochs=1, dev_fraction=0)
    with pytest.raises(InputError, match="cannot be explained"):
        rnn.fit(texts, labels).explain("goal")
    html = rnn.report(["goal"] * 3, list(CUES)).html
    assert "Most confident mistakes" in html
    assert "<mark" not in html and "Strongest phrases" not in html


def test_the_command_shows_text_as_text(textcnn, model_folder):
    code, out, _ = textcnn("explain", model_folder, "[/bold] goal \x1b[2J\x9b \udcff")
    assert code == 0 and out.startswith("sport") and "[/bold] goal" in out
    assert "\x1b" not in out and "\x9b" not in out and "contribution" in out


def test_the_command_explains_each_line_of_its_input(textcnn, model_folder, monkeypatch):
    lines = io.BufferedReader(io.BytesIO("the goal\n\n好吃\n".encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(lines))
    _, out, _ = textcnn("explain", model_folder, "--json", "--label", "food")
    found = [json.loads(line) for line in out.splitlines()]
    assert [(f["text"], f["label"]) for f in found] == [
        (t, "food") for t in ("the goal", "", "好吃")
    ]
    assert set(found[0]["spans"][0]) == {"text", "start", "end", "contribution"}


def test_the_command_lists_phrases_and_refuses_an_unknown_label(textcnn, model_folder, tmp_path):
    file = write_rows(tmp_path / "rows.tsv", *topic_rows(60))
    _, out, _ = textcnn("explain", model_folder, "--phrases", file, "--top-k=2", "--json")
    assert {name: len(best) for name, best in json.loads(out).items()} == dict.fromkeys(CUES, 2)
    assert "sport" in textcnn("explain", model_folder, "--phrases", file)[1]
    code, _, notes = textcnn("explain", model_folder, "goal", "--label", "news")
    assert code == 2 and "food, sport, tech" in notes
