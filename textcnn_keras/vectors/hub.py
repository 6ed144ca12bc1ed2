"""Downloads an encoder from the Hugging Face hub or a mirror of it."""

import logging
from pathlib import Path
from typing import Any
from unittest.mock import patch

from huggingface_hub import (
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress

HUB = "https://huggingface.co"
MAX_TIMEOUT = 86_400  # seconds


def download(name: str, revision: str | None, files: list[str], progress: Progress) -> Path:
    """The folder with `files`, named after its commit: `revision` if it can be had, else main's."""
    if folder := _cached(name, revision, files):
        return folder
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    settings: dict[str, Any] = {
        # Xet fetches from Hugging Face's own storage hosts, whatever HF_ENDPOINT says.
        "HF_HUB_DISABLE_XET": constants.HF_HUB_DISABLE_XET or constants.ENDPOINT != HUB,
        # A timeout of years, set to wait for a slow mirror, overflows in the HTTP client.
        "HF_HUB_ETAG_TIMEOUT": min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT),
        "HF_HUB_DOWNLOAD_TIMEOUT": min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT),
    }
    try:
        with patch.multiple(constants, **settings):
            try:
                return _fetch(name, revision, files, progress)
            except errors.HfHubHTTPError as error:
                if revision is None or error.response.status_code not in {400, 403, 404}:
                    raise
            return _cached(name, None, files) or _fetch(name, None, files, progress)
    except Exception as error:  # the hub client's errors share no base class
        if folder := _cached(name, None, files):
            return folder
        raise InputError(
            f"Could not download {name} from {constants.ENDPOINT}: {_cause_and_remedy(error)}\n"
            f"- To use a local folder with {', '.join(files)}, pass --vectors FOLDER.\n"
            "- To train with no download, pass --vectors word2vec."
        ) from error


def _cached(name: str, revision: str | None, files: list[str]) -> Path | None:
    paths = [try_to_load_from_cache(name, file, revision=revision) for file in files]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _fetch(name: str, revision: str | None, files: list[str], progress: Progress) -> Path:
    # Short requests first, because a download retries a dead host for minutes.
    urls = [hf_hub_url(name, file, revision=revision) for file in files]
    size = sum(get_hf_file_metadata(url, timeout=10).size or 0 for url in urls)
    progress.note(f"Downloading {name} ({size / 1e6:.0f} MB), once.")
    paths = [hf_hub_download(name, file, revision=revision) for file in files]
    return Path(paths[0]).parent


def _cause_and_remedy(error: BaseException) -> str:
    if isinstance(error, errors.LocalEntryNotFoundError):  # which stands for any failed request
        error = error.__cause__ or error
    cause, log_in = " ".join(str(error).split()), "run `hf auth login` or set HF_TOKEN."
    match error:
        case errors.GatedRepoError():
            return f"the model is gated.\n- Ask for access on its page at {HUB}, then {log_in}"
        case errors.RepositoryNotFoundError():
            return f"there is no such model, or it is private.\n- Check the name, or {log_in}"
        case errors.RemoteEntryNotFoundError():
            return f"the model has no {Path(error.response.url.path).name}.\n- Choose another."
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set.\n- Unset it for one run."
        case errors.HfHubHTTPError() if error.response.status_code == 401:
            return f"{cause}\n- To renew your token, {log_in}"
        case errors.DisabledRepoError():
            return cause
    # Xet reports a failed write only in words.
    if "No space left" in cause or (
        getattr(error, "errno", None) and not isinstance(error, ConnectionError)
    ):
        return (
            f"{cause}\n- Make room in {constants.HF_HUB_CACHE}, or set HF_HOME to another folder."
        )
    return f"{cause}\n- To use a mirror, set HF_ENDPOINT, for instance to https://hf-mirror.com."
