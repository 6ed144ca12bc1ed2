"""The server's page and the report, in Chromium."""

import os
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import CUES, QUICK, topic_rows
from serving import running

from textcnn_keras import TextClassifier

pytest.importorskip("uvicorn")
playwright = pytest.importorskip("playwright.sync_api")
pdfium = pytest.importorskip("pypdfium2")
expect = playwright.expect
expect.set_options(timeout=30_000)

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium or google-chrome on the PATH")

PHONE = {"viewport": {"width": 390, "height": 800}}
MARKUP = '<img src=x onerror="document.title=1"> <b>&amp;</b>'
LONG = "balance_not_updated_after_cheque_or_cash_deposit"
# Each class has one cue. No row is scored for the last.
INTENTS = {f"{LONG}_{n}": ["cue" + chr(97 + n // 26) + chr(97 + n % 26)] for n in range(73)}
INTENTS |= {"<img src=x>": ["markup"], "بطاقة": ["بطاقتي"], "退款": ["退钱"], "untested": ["never"]}
WEAK, RIVAL = f"{LONG}_1", f"{LONG}_2"
INTENTS |= {WEAK: ["salary"], RIVAL: ["wallet"]}

# Text that runs off the screen or out of a box that hides it, is tiny, or breaks inside a word.
UNREADABLE = """() => {
  const faults = [], range = new Range();
  const nodes = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode()) {
    const node = nodes.currentNode, parent = node.parentElement, above = [];
    for (let element = parent; element; element = element.parentElement) above.push(element);
    const onlySpoken = above.some((element) => getComputedStyle(element).clipPath != "none");
    if (onlySpoken || !parent.checkVisibility()) continue;
    const cut = above.some((element) => getComputedStyle(element).overflow != "visible");
    for (const word of node.data.matchAll(/[a-z0-9.%]+/gi)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const [box, ...more] = range.getClientRects();
      const outer = (parent.closest("td, th") ?? document.body).getBoundingClientRect();
      const spills = box.left < outer.left - 1 || box.right > outer.right + 1;
      const tiny = Math.max(box.height, parent.closest("thead") ? box.width : 0) < 12;
      if (cut || more.length || spills || tiny) faults.push(word[0]);
    }
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[only_loopback])


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and load nothing from elsewhere."""
    pages, faults = [], []

    def open_page(url, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def read(visit, tmp_path):
    def open_report(report, **options):
        report.save(path := tmp_path / "report.html")
        return visit(path.as_uri(), **options)

    return open_report


@pytest.fixture(scope="module")
def intents():
    """A model of 77 classes, which abstains on texts that have no cue."""
    texts, labels = topic_rows(1560, cues=INTENTS | {"oos": ["giraffe"]})
    cues = [cue for [cue] in INTENTS.values()]
    settings = QUICK | {"embedding_dim": 32, "num_filters": 32, "batch_size": 20, "epochs": 12}
    model = TextClassifier(**settings, none_label="oos", token_dropout=0).fit(texts, labels)
    model.trained_ = replace(model.trained_, min_confidence=0.5)  # rows this easy set it near 1
    assert model.predict(cues).tolist() == list(INTENTS)
    return model


@pytest.fixture(scope="module")
def report(intents):
    rows = [(cue, label) for label, [cue] in INTENTS.items() if label != "untested"] * 3
    rows += [(f"wallet {MARKUP}", WEAK), *[("we saw wallet", WEAK)] * 8, ("giraffe", WEAK)]
    rows += [("بطاقتي بطاقتي!", "退款"), ("cueaf", "oos")]
    return intents.report(*zip(*rows, strict=True))


@pytest.fixture(scope="module")
def server(intents, tmp_path_factory):
    intents.export(folder := tmp_path_factory.mktemp("models") / "R&D's intents", "textcnn")
    with running(folder) as server:
        yield server


def ask(page, text):
    page.get_by_label("Text to classify").fill(text)
    expect(page.locator("#highlights")).to_have_js_property("textContent", text)
    return page


def marks(page, side):
    return page.locator(f"#highlights mark.{side}").all_text_contents()


def filled_shares(bars):
    return bars.evaluate_all("bars => bars.map((bar) => +bar.style.getPropertyValue('--share'))")


def pixels_of(pdf, colour):
    """How many pixels of the printed pages are clearly this colour: 0 red, 1 green or 2 blue."""
    sheets = [sheet.render(rev_byteorder=True).to_numpy()[..., :3].astype(int) for sheet in pdf]
    return sum(np.sum(s[..., colour] > np.delete(s, colour, 2).max(axis=2) + 30) for s in sheets)


def test_the_page_names_its_model(visit, server):
    page = visit(server.url)
    expect(page.get_by_role("heading", level=1)).to_have_text("R&D's intents")
    model = server.ask("/explain", {"text": ""})[1]["model"]
    expect(page.locator("header")).to_contain_text(f"{model['id']} · 77 classes")
    assert page.title().startswith("R&D's intents")


def test_the_runners_up_have_bars_and_a_click_or_a_key_explains_them(visit, server, intents):
    page = ask(visit(server.url), text := "salary wallet")
    labels, probabilities = zip(*intents.top_k([text], 5)[0], strict=True)
    expect(page.locator(".candidate .name")).to_have_text(labels)
    assert filled_shares(page.locator(".candidate .bar")) == pytest.approx(probabilities, abs=0.02)
    assert set(labels[:2]) == {WEAK, RIVAL}

    def assert_explains(label):
        expect(page.get_by_role("heading", level=2)).to_have_text(f"Words for and against {label}")
        expect(page.get_by_role("radio", checked=True)).to_have_value(label)
        expect(page.locator("#for bdi").first).to_have_text(INTENTS[label][0])

    assert_explains(labels[0])
    page.locator(".candidate").nth(1).click()
    assert_explains(labels[1])
    page.keyboard.press("ArrowUp")
    assert_explains(labels[0])
    expect(page.get_by_role("radio").first).to_be_focused()


def test_a_multi_label_page_says_what_applies_and_whose_shading_it_is(
    visit, fitted_multi_label, tmp_path
):
    model = fitted_multi_label.predictor_
    fitted_multi_label.export(tmp_path / "topics", "textcnn")
    with running(tmp_path / "topics") as server:
        page = ask(visit(server.url), "noodles and goal")
        expect(page.locator("#verdict")).to_have_text(re.compile("^(food, sport|sport, food)$"))
        for label, threshold in zip(CUES, model.thresholds, strict=True):
            decision = "does not apply" if label == "tech" else "applies"
            name = f"{label} {decision} · threshold {threshold:.0%}"
            page.get_by_role("radio", name=name).check()
            expect(page.locator("#explained")).to_have_text(label)
            assert label == "tech" or CUES[label][0] in marks(page, "for")
        expect(ask(page, "ΩΩ").locator("#verdict")).to_have_text("No label applies")


def test_an_abstention_is_no_answer(visit, server):
    page = ask(visit(server.url), "giraffe")
    expect(page.get_by_role("status")).to_contain_text("No answer")
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"abstains.*answers from 0\.\d"))
    expect(page.get_by_role("radio")).to_have_count(5)
    expect(page.locator(".applies")).to_have_count(0)


def test_a_model_with_no_explanations_still_shows_its_labels(visit):
    with running(Path(__file__).parent / "fixtures/format-1-rnn") as server:
        page = ask(visit(server.url), "goal")
    expect(page.get_by_role("group")).to_contain_text("has no explanations")
    expect(page.locator(".applies")).to_be_visible()
    expect(page.locator("#explanation")).to_be_hidden()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_suspended_server_gives_waiting_and_then_an_error(visit, server):
    page = visit(server.url)
    page.clock.install()
    ask(page, "salary")
    server.process.send_signal(signal.SIGSTOP)
    try:
        page.get_by_role("textbox").fill("wallet")
        expect(page.get_by_role("status")).to_have_text("Waiting for the server…")
        expect(page.get_by_text(WEAK).locator("visible=true")).to_have_count(0)
        page.clock.fast_forward(10_000)
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    finally:
        server.process.send_signal(signal.SIGCONT)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#verdict")).to_have_text(RIVAL)
    expect(page.locator("#failure")).to_be_hidden()


def test_back_brings_the_answer_with_the_text(visit, server):
    page = ask(visit(server.url), "salary")
    page.goto(f"{server.url}/health")
    page.go_back()
    expect(page.get_by_role("textbox")).to_have_value("salary")
    expect(page.locator("#verdict")).to_have_text(WEAK)


def test_an_error_does_not_look_like_a_label(visit, server):
    page = ask(visit(server.url), "salary")
    page.get_by_role("textbox").fill("a " * 10_001)
    expect(page.get_by_role("alert")).to_contain_text("Error. Send at most 20,000 characters.")
    expect(page.get_by_role("status")).to_have_text("")
    expect(page.locator("#answer")).to_be_hidden()


def test_the_legend_shows_only_with_shading(visit, server):
    legend = (page := visit(server.url)).locator("#legend mark:visible")
    expect(legend).to_have_count(0)
    ask(page, "salary")
    expect(legend).to_have_text(["For"])
    ask(page, "ΩΩ")
    expect(legend).to_have_count(0)
    expect(page.get_by_text("No word of this text counts")).to_be_visible()
    page.get_by_role("textbox").clear()
    expect(page.locator("#answer")).to_be_hidden()


def test_texts_and_labels_stay_text_in_their_own_direction(visit, server):
    page = ask(visit(server.url), f"markup markup {MARKUP} 退")
    expect(page.get_by_role("radio", name="<img src=x>")).to_be_visible()
    expect(page.locator("img, #answer b")).to_have_count(0)
    assert marks(ask(page, "بطاقتي!"), "for")[0].startswith("بطاقتي")
    for part in ("textarea", "#highlights", "#verdict bdi"):
        expect(page.locator(part)).to_have_css("direction", "rtl")
    expect(ask(page, "退钱").locator("#verdict")).to_have_text("退款")


def test_long_labels_fit_a_phone(visit, server):
    page = ask(visit(server.url, **PHONE), "salary wallet")
    page.get_by_role("textbox").evaluate("box => box.remove()")  # it scrolls by design
    assert page.evaluate(UNREADABLE) == []


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_both_pages_follow_the_theme(visit, read, server, report, theme):
    colours = "() => ['color', 'background-color'].map((c) => getComputedStyle(document.body)[c])"
    for page in (visit(server.url, color_scheme=theme), read(report, color_scheme=theme)):
        ink, paper = (np.mean(np.int_(re.findall(r"\d+", c))) for c in page.evaluate(colours))
        assert (paper - ink if theme == "light" else ink - paper) > 200


def test_the_printed_report_keeps_every_class_its_shading_and_its_bars(read, report):
    page = read(report, color_scheme="dark")

    def printed(section):
        only = page.add_style_tag(content=f"main > :not({section}) {{ display: none }}")
        pdf = pdfium.PdfDocument(page.pdf(format="A4"))  # without "background graphics"
        only.evaluate("style => style.remove()")
        return pdf

    classes = printed("#classes")
    text = "".join("".join(sheet.get_textpage().get_text_range().split()) for sheet in classes)
    assert all(f"deposit_{n}" in text for n in range(73)) and "untested" in text
    assert pixels_of(classes, 2) > 76 * 100 and pixels_of(printed("#mistakes"), 1) > 500
    assert np.median(classes[0].render().to_numpy()) == 255


@pytest.mark.parametrize("width", [390, 760, 1280])
def test_the_report_is_readable_at_any_width(read, report, width):
    page = read(report, viewport={"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(UNREADABLE) == []
    row = page.locator("#classes").get_by_role("row").nth(1)
    expect(row.get_by_role("rowheader")).to_have_text(WEAK)
    expect(row.get_by_role("cell").locator("visible=true")).to_have_count(6)


def test_a_weak_class_has_its_confusions_and_examples_beside_it(read, report):
    card = read(report).get_by_role("article").first
    expect(card.get_by_role("heading")).to_have_text(WEAK)
    expect(card).to_contain_text("found in 3 of 13 rows")
    expect(card.get_by_role("definition").first).to_contain_text(re.compile(rf"{RIVAL}\s×\d"))
    expect(card.get_by_role("definition").first).to_contain_text("no answer ×")
    expect(card.locator(".mistake")).to_have_count(2)
    expect(card.locator(".mistake").first).to_contain_text(f"given {WEAK}")
    expect(card.locator("mark.for", has_text="wallet").first).to_be_visible()


def test_classes_with_no_rows_are_named(read, report):
    note = read(report).locator("#unscored")
    expect(note).to_contain_text("1 class has no test rows")
    expect(note.get_by_role("listitem")).to_have_text(["untested"])


def test_the_reports_texts_stay_text_in_their_own_direction(read, report):
    page = read(report)
    expect(page.locator("img, .mistake b")).to_have_count(0)
    expect(page.get_by_role("rowheader", name="<img src=x>").first).to_be_visible()
    expect(page.locator("#mistakes p[dir]", has_text="بطاقتي")).to_have_css("direction", "rtl")
    expect(page.locator("#mistakes li", has_text="cueaf")).to_contain_text("given no class")


def test_multi_label_mistakes_say_what_was_missed_and_what_was_added(read, fitted_multi_label):
    report = fitted_multi_label.report(["the noodles and a goal"], [["food", "tech"]])
    mistake = read(report).locator("#mistakes .facts")
    expect(mistake).to_contain_text("missed tech added sport found food shaded for")
    expect(mistake).to_contain_text("threshold")


def test_the_strongest_phrases_are_whole_words(read):
    texts, labels = topic_rows(120, cues={"good": ["captivating"], "bad": ["disappointing"]})
    model = TextClassifier(**QUICK, max_vocabulary=30).fit(texts, labels)
    assert len(model.tokenize(["captivating"])[0]) > 1
    phrases = read(model.report()).locator("#phrases dd bdi").all_text_contents()
    words = set(re.findall("[a-z]+", " ".join(phrases)))
    assert "captivating" in words and words <= set(" ".join(texts).split())
