"""Where downloads and distilled vectors are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("TEXTCNN_CACHE") or user_cache_path("textcnn_keras")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
