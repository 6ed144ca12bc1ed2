import pickle
import sys

import numpy as np
import pytest
from conftest import AWKWARD_TEXTS, topic_rows
from recipes import run_example

from textcnn_keras import load


def test_a_loaded_model_pickles_without_its_table(model_folder):
    model = load(model_folder)
    weights = sum(array.nbytes for arrays in model.trained.weights.values() for array in arrays)
    pickled = pickle.dumps(model)
    assert len(pickled) < weights + len(pickle.dumps(model.tokenizer)) + 3000
    arrived = pickle.loads(pickled).predict_proba(AWKWARD_TEXTS)
    np.testing.assert_array_equal(arrived, model.predict_proba(AWKWARD_TEXTS))


@pytest.fixture
def spark(monkeypatch, tmp_path):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.sql.warehouse.dir": str(tmp_path),
    }
    with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


def test_the_documented_recipe_runs_on_local_spark(spark, fitted, model_folder):
    texts = [*AWKWARD_TEXTS, *topic_rows(300, seed=1)[0]]
    frame = spark.createDataFrame([(text,) for text in [None, *texts]], "text string")
    names = run_example("predict_batch_udf", spark=spark, frame=frame, folder=model_folder)
    labels = [row.label for row in names["labelled"].collect()]
    assert labels == fitted.predict(["", *texts]).tolist()
