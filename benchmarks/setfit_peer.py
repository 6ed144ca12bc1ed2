"""SetFit on the few-label benchmark's draws: `python benchmarks/setfit_peer.py [DRAW [SET...]]`.

Run it in an environment of its own, with `pip install setfit ./slim`. It prints a JSON line for
each set.
"""

import json
import sys
import time
from contextlib import redirect_stdout

import numpy as np
from datasets import Dataset
from draws import SETS, draw
from setfit import SetFitModel, Trainer, TrainingArguments
from sources import at_hand

ENGLISH = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def measure(name: str, seed: int) -> dict:
    (texts, labels), _, (scored, truth) = draw(name, 8, seed)
    chinese = name in ("thucnews_titles", "waimai_10k")
    model = SetFitModel.from_pretrained(MULTILINGUAL if chinese else ENGLISH)
    iterations = 4 if name == "banking77" else 20
    options = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
    arguments = TrainingArguments(batch_size=16, num_iterations=iterations, seed=seed, **options)
    rows = Dataset.from_dict({"text": texts, "label": labels})
    start = time.process_time()
    with redirect_stdout(sys.stderr):
        Trainer(model=model, args=arguments, train_dataset=rows).train()
    trained = time.process_time()
    accuracy = 100 * np.mean(np.array(model.predict(scored)) == truth)
    rate = len(scored) / (time.process_time() - trained)
    figures = {"accuracy": accuracy, "cpu_seconds": trained - start, "texts_a_second": rate}
    return {"run": ["SetFit", name, 8, seed]} | figures


if __name__ == "__main__":
    for name in filter(at_hand, sys.argv[2:] or SETS):
        print(json.dumps(measure(name, int(sys.argv[1]) if sys.argv[1:] else 0)), flush=True)
