"""What `train` does differently when it has no data: its settings, and a few predictions."""

from typing import TYPE_CHECKING, Any

import click

from textcnn_keras.cli.printing import print_table

if TYPE_CHECKING:
    from textcnn_keras.inference.predictor import Predictor

# Random vectors have everything to learn from few rows: they need large steps and heavy dropout.
FROM_SCRATCH = {"embedding_rate": 40, "dropout": 0.7, "epochs": 10}
NEW_TEXTS = (  # none is in the sample
    "The curry was lovely, but the rice was cold",
    "They scored in the last minute to win the cup",
    "My laptop freezes whenever I open the browser",
    "We need a hotel near the beach for three nights",
    "手机升级以后总是连不上网",
)


def sample_settings(given: dict[str, Any], continues: bool) -> dict[str, Any]:
    """Settings that need no download. Those that the user gave win."""
    has_own_recipe = continues or given.keys() & {"preset", "vectors"}
    return {"vectors": "random"} | ({} if has_own_recipe else FROM_SCRATCH) | given


def print_sample_predictions(model: Predictor) -> None:
    best = zip(NEW_TEXTS, model.top_k(NEW_TEXTS, 1), strict=True)
    rows = [(text, label, f"{probability:.0%}") for text, [(label, probability)] in best]
    click.echo()
    print_table(["new text", "prediction", "probability"], rows, text_columns=2)
    if model.trained.settings.vectors == "random" and "parent" not in model.trained.provenance:
        click.echo("It knows only the sample's words. On your data, train adds pretrained vectors.")
