"""Encoders from a mock of the Hugging Face hub."""

import errno
import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import TINY
from huggingface_hub import constants, file_download

from textcnn_keras import InputError, TextClassifier

TEXTS = ["the goal came late in the match", "these noodles are what we had for dinner"] * 5
PINNED, LATER = "ffb93f3bd4047442299a41ebb6fa998a38507c52", "1" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves one encoder under any name, at the commits that `server.revisions` gives."""

    def do_HEAD(self):
        *_, revision, file = self.path.split("/")
        hub, content, status, headers = self.server, b"", 200, {}
        if hub.refusal:
            status, headers["X-Error-Code"] = hub.refusal
        elif revision not in hub.revisions:
            status, headers["X-Error-Code"] = 404, "RevisionNotFound"
        elif not (hub.folder / file).exists():
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        else:
            content = (hub.folder / file).read_bytes()
            digest = hashlib.sha256(content).hexdigest()
            headers = {"X-Repo-Commit": hub.revisions[revision], "ETag": digest}
            if hub.xet:  # as a mirror passes them on, though it has no Xet storage
                headers |= {"X-Xet-Hash": digest, "X-Xet-Refresh-Route": f"{hub.url}/xet/token"}
        self.send_response(status)
        for header in (headers | {"Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET" and content:
            hub.downloaded.add(revision)
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(encoder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        hub.folder = shutil.copytree(encoder, tmp_path / "served")
        hub.revisions, hub.downloaded = {"main": LATER, PINNED: PINNED}, set()
        hub.refusal, hub.xet = None, False
        # The client reads its variables once, on import.
        for name, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_XET": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": 10,
            "HF_HUB_DOWNLOAD_TIMEOUT": 10,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("TEXTCNN_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        yield hub
        hub.shutdown()


def fit(vectors="auto", **more):
    settings = TINY | {"vectors": vectors, "epochs": 1, "verbose": True} | more
    return TextClassifier(**settings).fit(TEXTS, ["sport", "food"] * 5)


def refusal():
    with pytest.raises(InputError) as raised:
        fit("someone/encoder")
    return str(raised.value)


@pytest.mark.parametrize(
    "answer, cause, mirror_helps",
    [
        ((403, "GatedRepo"), "gated", False),
        ((401, "RepoNotFound"), "no such model", False),
        ((503, ""), "503", True),
    ],
)
def test_a_refusal_keeps_its_cause(hub, answer, cause, mirror_helps):
    hub.refusal = answer
    message = refusal()
    assert cause in message and ("mirror" in message) == mirror_helps


def test_a_missing_file_is_named_before_anything_is_downloaded(hub):
    (hub.folder / "tokenizer.json").unlink()
    message = refusal()
    assert "has no tokenizer.json" in message and "mirror" not in message and not hub.downloaded


def test_a_full_disk_is_not_blamed_on_the_network(hub, monkeypatch):
    def write(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", write)
    message = refusal()
    assert "No space left" in message and "HF_HOME" in message and "mirror" not in message


def test_offline_mode_is_named(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    message = refusal()
    assert "HF_HUB_OFFLINE" in message and "mirror" not in message


def test_a_mirror_serves_the_pinned_revision_without_xet(hub):
    hub.xet = True
    assert fit().tokenize(["unseen"]) == [["unseen"]]
    assert hub.downloaded == {PINNED} and not constants.HF_HUB_DISABLE_XET

    hub.refusal = 503, ""
    shutil.rmtree(constants.HF_HUB_CACHE)
    fit(preset="kim")  # with no teacher, the distilled vectors are enough


@pytest.mark.parametrize("timeout", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_a_timeout_of_years_still_downloads(hub, monkeypatch, timeout):
    monkeypatch.setattr(constants, timeout, years := 1_500_000_000)
    fit(preset="kim")
    assert hub.downloaded == {PINNED} and getattr(constants, timeout) == years


def test_main_stands_in_for_the_pinned_revision_and_is_cached_apart(hub, capsys):
    del hub.revisions[PINNED]
    fit()
    assert hub.downloaded == {"main"} and "Distilling" in capsys.readouterr().err
    hub.refusal = 503, ""
    fit()
    assert "Distilling" not in capsys.readouterr().err
    hub.refusal, hub.revisions[PINNED] = None, PINNED
    fit()
    assert "Distilling" in capsys.readouterr().err
