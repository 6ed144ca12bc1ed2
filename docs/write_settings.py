"""Writes settings.md from the settings' one definition: `python docs/write_settings.py`."""

from pathlib import Path

from textcnn_keras.config import FIELDS, PRESETS, spelled

INTRODUCTION = """\
# Settings

Each setting is a keyword of `TextClassifier` and, with dashes, a flag of `train`, `tune`,
`cross-validate` and `suspects`. A true or false setting has the flags `--name` and `--no-name`.
The last column shows where `preset="kim"` differs. `preset="best"` has the default's settings.

This page is written by `docs/write_settings.py` from `textcnn_keras/config.py`.

| Setting | Meaning | Takes | Default | `kim` |
|---|---|---|---|---|
"""


def page() -> str:
    rows = []
    for name, setting in FIELDS.items():
        takes = setting.metadata["allowed"].description.replace(" |", ",")
        default, kim = spelled(setting.default), spelled(PRESETS["kim"].get(name, setting.default))
        cells = [f"`{name}`", setting.metadata["meaning"], takes, default, kim * (kim != default)]
        rows.append(f"| {' | '.join(cells)} |\n")
    return INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), "utf-8")
