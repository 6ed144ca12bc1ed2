import pickle
import re
from html import unescape

import numpy as np
import pytest
from conftest import QUICK, TINY, multi_label_rows, topic_rows

from textcnn_keras import TextClassifier
from textcnn_keras.data.examples import Examples
from textcnn_keras.report.baseline import run_baseline

SECTIONS = ["Against a baseline", "Learning curves", "Each class", "Confusion matrix", "phrases"]


def words_of(html):
    return " ".join(unescape(re.sub("<[^>]*>", "", html)).split())


def test_a_self_contained_report_is_saved_beside_the_model(model_folder):
    html = model_folder.with_name("topics-report.html").read_text("utf-8")
    assert all(section in html for section in SECTIONS)
    assert not re.search(r"<script|<link|src=|href=|url\(|https?:", html)


def test_a_test_set_gives_the_scores_confusions_and_mistakes(fitted):
    texts = ["the goal", "a laptop", "noodles", "今天足球", "new chip"]
    html = fitted.report(texts, ["sport", "tech", "food", "food", "unseen"]).html
    assert "60.0%accuracy" in words_of(html) and "food → sport: 1" in html
    mistakes = words_of(html.partition("Most confident mistakes")[2].partition("</section>")[0])
    assert "今天足球 given food predicted sport" in mistakes and "the goal" not in mistakes


def test_multi_label_reports_are_whole(fitted_multi_label):
    assert all(section in fitted_multi_label.report().html for section in SECTIONS)
    html = fitted_multi_label.report(["goal 足球", "laptop"], [["food"], []]).html
    assert "micro F1" in html and "food → sport: 1" in html


def test_a_label_that_the_model_lacks_counts_as_missed(fitted_multi_label):
    html = fitted_multi_label.report(["goal 足球", "laptop"], [["<i>news"], ["tech", "ads"]]).html
    assert "40.0%micro F1" in words_of(html) and "&lt;i&gt;news → sport: 1" in html


def test_texts_and_labels_are_escaped_and_long_texts_cut():
    cues = {"<script>甲": ["<img src=x>"], '"><b onclick=x>': ["\ud83d </table>"]}
    texts, labels = topic_rows(60, cues=cues)
    model = TextClassifier(**QUICK).fit(texts, labels)
    report = model.report([texts[0] * 5000, texts[1]] * 2, labels[:2] + labels[1::-1])
    assert not re.search("<script|<img|<b onclick", report.html)
    assert "&lt;script&gt;甲" in report.html and len(report.html.encode()) < 100_000
    frame = re.fullmatch('<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_())
    assert unescape(frame[1]) == report.html


def test_a_report_is_written_without_dev_rows_and_after_unpickling(fitted):
    no_dev = TextClassifier(**TINY, epochs=1, dev_fraction=0).fit(*topic_rows(30))
    for model in (no_dev, pickle.loads(pickle.dumps(fitted))):
        html = model.report().html
        assert "no held-out rows" in html and "Learning curves" in html
        assert "Confusion matrix" in model.report(*topic_rows(9)).html


def test_many_classes_keep_the_page_small():
    texts, labels = [f"w{n % 2000} x{n}" for n in range(4000)], [n % 2000 for n in range(4000)]
    model = TextClassifier(**TINY, epochs=1, batch_size=500, dev_fraction=0.5, refit=False)
    html = model.fit(texts, labels).report().html
    assert "16 of 2,000 classes with the commonest" in html and len(html) < 300_000


@pytest.mark.parametrize("rows", [topic_rows, multi_label_rows])
def test_the_baseline_learns(rows):
    assert run_baseline(Examples.of(*rows(300)), Examples.of(*rows(90, 1))).scores.micro_f1 > 0.95


def test_the_baseline_reads_the_order_of_unspaced_characters():
    rng, labels = np.random.default_rng(0), ["上海", "海上"] * 100
    texts = ["".join(rng.permutation([*"我们今天很好", label])) for label in labels]
    train, test = Examples.of(texts[:150], labels[:150]), Examples.of(texts[150:], labels[150:])
    assert run_baseline(train, test).scores.accuracy > 0.95
