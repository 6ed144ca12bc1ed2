import base64
import json
import os
import select
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import AWKWARD_TEXTS, multi_label_rows
from serving import running

from textcnn_keras import info
from textcnn_keras.backend import tf

pytest.importorskip("uvicorn")

MODEL = "/v1/models/topics"
PREDICT = f"{MODEL}:predict"
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.fixture(scope="module")
def server(model_folder):
    with running(model_folder) as server:
        yield server


def encoded(text):
    return {"b64": base64.b64encode(text.encode()).decode()}


@pytest.mark.parametrize("spell", [str, encoded, lambda text: {"text": encoded(text)}])
@pytest.mark.parametrize("texts", [AWKWARD_TEXTS, AWKWARD_TEXTS * 100, ["好吃"], []])
def test_answers_rows_with_rows(server, fitted, texts, spell):
    status, answer = server.ask(PREDICT, {"instances": list(map(spell, texts))})
    expected = zip(fitted.predict_proba(texts), fitted.predict(texts), strict=True)
    rows = [{"probabilities": pytest.approx(p.tolist()), "label": name} for p, name in expected]
    assert (status, answer) == (200, {"predictions": rows})


@pytest.mark.parametrize("inputs", [["goal", "好吃"], {"text": ["goal", encoded("好吃")]}])
def test_answers_columns_with_columns(server, fitted, inputs):
    request = {"signature_name": "serving_default", "inputs": inputs}
    outputs = server.ask(f"{MODEL}/versions/1:predict", request)[1]["outputs"]
    assert outputs.pop("label") == ["sport", "food"]
    np.testing.assert_allclose(outputs["probabilities"], fitted.predict_proba(["goal", "好吃"]))


def test_reports_health_status_and_classes(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert server.ask("/health") == (200, {"status": "ok", "model": "topics"})
    for path in (MODEL, f"{MODEL}/versions/1"):
        [version] = server.ask(path)[1]["model_version_status"]
        assert (version["version"], version["state"]) == ("1", "AVAILABLE")
    for signature, inputs in [("classes", {}), ("class_names", [""])]:
        answer = server.ask(PREDICT, {"signature_name": signature, "inputs": inputs})
        assert answer == (200, {"outputs": ["food", "sport", "tech"]})


def test_takes_a_threshold_and_ranks_named_classes(server, fitted):
    texts, options = ["noodles", ""], {"threshold": 0.6, "top_k": 2, "class_names": True}
    answer = server.ask(PREDICT, {"instances": texts} | options)[1]
    assert answer["classes"] == ["food", "sport", "tech"]
    assert [row["label"] for row in answer["predictions"]] == ["food", None]
    ranked = [[tuple(place.values()) for place in row["top"]] for row in answer["predictions"]]
    assert ranked == fitted.top_k(texts, 2)


def test_swaps_models_under_load_and_keeps_the_old_for_a_damaged_one(
    model_folder, fitted_multi_label, tmp_path
):
    folder = shutil.copytree(model_folder, tmp_path / "topics")
    with running(folder) as server, ThreadPoolExecutor() as pool:

        def ask_until_it_says(words):
            lines = iter(server.process.stderr.readline, "")
            said = pool.submit(next, (line for line in lines if words in line))
            for _ in range(100_000):
                assert server.ask(PREDICT, {"inputs": ["goal"]})[0] == 200
                if said.done():
                    return server.ask(MODEL)[1]["model"]["id"]
            server.process.kill()  # which ends the reading
            raise AssertionError(f"The server never said {words!r}.")

        (folder / "manifest.json").write_text("{")
        assert ask_until_it_says("damaged") == info(model_folder)["id"]
        shutil.copy(model_folder / "manifest.json", folder)
        fitted_multi_label.save(folder)
        assert ask_until_it_says(info(folder)["id"]) == info(folder)["id"]
        assert "applies" in server.ask(PREDICT, {"inputs": ["goal"]})[1]["outputs"]
        assert server.metrics()["textcnn_failed_reloads_total",] >= 1


def test_multi_label_model_is_served_as_its_savedmodel_would_be(fitted_multi_label, tmp_path):
    texts, _ = multi_label_rows(20, seed=1)
    fitted_multi_label.save(tmp_path / "topics")
    saved = tf.saved_model.load(str(tmp_path / "topics/savedmodel/1")).signatures
    with running(tmp_path / "topics") as server:
        outputs = server.ask(PREDICT, {"inputs": texts})[1]["outputs"]
        [row] = server.ask(PREDICT, {"instances": texts[:1]})[1]["predictions"]
        described = server.ask(f"{MODEL}/metadata")[1]["metadata"]["signature_def"]["signature_def"]
        shown = server.ask("/explain", {"text": "noodles and goal"})[1]["labels"]
    expected = saved["serving_default"](text=tf.constant(texts))
    assert row == {name: column[0] for name, column in outputs.items()}
    assert outputs["applies"] == expected["applies"].numpy().tolist()
    assert outputs["label"] == [name.decode() for name in expected["label"].numpy()]
    np.testing.assert_allclose(outputs["probabilities"], expected["probabilities"], atol=1e-3)
    assert {name: set(signature["outputs"]) for name, signature in described.items()} == {
        name: set(signature.structured_outputs) for name, signature in saved.items()
    }
    assert sorted(entry["label"] for entry in shown) == ["food", "sport"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (PREDICT, b"", 400, "not JSON"),
        (PREDICT, b'{"instances": ["\xff"]}', 400, "not JSON"),
        pytest.param(PREDICT, b"[" * 100_000, 400, "not JSON", id="deep"),
        (PREDICT, b'["goal"]', 400, "JSON object"),
        (PREDICT, {}, 400, "either"),
        (PREDICT, {"instances": ["a"], "inputs": ["a"]}, 400, "either"),
        (PREDICT, {"instances": "goal"}, 400, "list of texts"),
        (PREDICT, {"inputs": {"words": ["goal"]}}, 400, "'text'"),
        (PREDICT, {"instances": ["a", None]}, 400, "Instance 1"),
        (PREDICT, {"instances": [["a"]]}, 400, "Instance 0"),
        (PREDICT, {"instances": [{"b64": "no!"}]}, 400, "Base64"),
        (PREDICT, {"instances": [{"b64": 7}]}, 400, "Base64"),
        (PREDICT, {"instances": ["a"], "signature_name": ["x"]}, 400, "signature_name"),
        (PREDICT, {"instances": ["a"], "treshold": 0.5}, 400, "no field 'treshold'"),
        (PREDICT, {"instances": ["a"], "threshold": "0.5"}, 400, "from 0 to 1"),
        (PREDICT, {"instances": ["a"], "top_k": True}, 400, "whole number"),
        (PREDICT, {"instances": ["a"] * 10_001}, 413, "limit is 10,000"),
        (PREDICT, {"instances": ["a" * 4_000_000]}, 413, "4,000,000 bytes"),
        ("/v1/models/other:predict", {"instances": ["a"]}, 404, "'topics'"),
        (f"{MODEL}/versions/2/metadata", None, 404, "version 1"),
        ("/health", b"{}", 405, "Method"),
        ("/nowhere", None, 404, "Not Found"),
        ("/explain", {"text": 1}, 400, "text"),
        ("/explain", {"text": "a", "label": ["food"]}, 400, "label"),
        ("/explain", {"text": "a", "label": "news"}, 400, "no label 'news'"),
        ("/explain", {"text": "a" * 20_001}, 413, "20,000"),
    ],
)
def test_refuses_with_the_cause(server, path, body, status, cause):
    code, answer = server.ask(path, body)
    assert (code, list(answer)) == (status, ["error"])
    assert cause in answer["error"]


def test_caps_a_chunked_body(server):
    assert server.ask(PREDICT, iter([b'{"instances": ', b'["goal"]}']))[0] == 200
    assert server.ask(PREDICT, iter([b" " * 100_000] * 60))[0] == 413


def test_small_requests_overtake_a_large_one(server):
    overtaken = 0
    with server.connect() as large:
        # Each of these characters folds to 18, so the work far outlasts the upload.
        large.request("POST", PREDICT, b'{"inputs": ["%s"]}' % ("ﷺ" * 10**6).encode())
        while not select.select([large.sock], [], [], 0)[0]:
            overtaken += server.ask(PREDICT, {"instances": ["goal"]})[0] == 200
        assert large.getresponse().status == 200
    assert overtaken > 20


@on_posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_finishes_its_requests_and_logs_no_text(model_folder, stop):
    body = json.dumps({"inputs": ["secret goal"]}).encode()
    with running(model_folder) as server, server.connect() as slow, server.connect() as gone:
        for connection in (slow, gone):
            connection.request("POST", PREDICT, body[:-3], {"Content-Length": len(body)})
        gone.close()
        assert server.ask(f"{PREDICT}?secret", b"secret")[0] == 400
        server.process.send_signal(stop)
        slow.send(body[-3:])
        assert json.load(slow.getresponse())["outputs"]["label"] == ["sport"]
        assert server.process.wait(30) == 0
        log = server.process.stdout.read() + server.process.stderr.read()
    assert "secret" not in log and "Traceback" not in log


def test_a_busy_port_is_named(server, model_folder, textcnn):
    code, _, notes = textcnn("serve", model_folder, "--port", server.port)
    assert code == 2 and f"port {server.port}" in notes


def test_a_missing_extra_is_named(model_folder, textcnn, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    code, _, notes = textcnn("serve", model_folder)
    assert code == 2 and "[serve]" in notes
