"""Files as earlier releases wrote them. Never write these again: add new ones beside them."""

import json

import numpy as np
import pytest
from pcc_ensemble_ros.training.scoring.shape_scores import Scoring, score_shapes

from pcc_ensemble_ros.evaluation.result_files import as_json
from pcc_ensemble_ros.io.bags import Bag
from pcc_ensemble_ros.io.cloud_files import read_cloud
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.networks.checkpoint import Checkpoint

from helpers import ROOT

STORED = ROOT / "test" / "stored"


def test_a_checkpoint_still_scores_on_its_data_set_what_it_did():
    path = STORED / "checkpoint.safetensors"
    scoring = Scoring(str(path), precision="float32", split="train", emd_points=0)
    (row,) = score_shapes(scoring, STORED / "pairs")["Whole cloud"]
    assert row["chamfer"] == pytest.approx(
        Checkpoint.load(path).description.training_chamfer, rel=0.03
    )


def test_a_bag_of_our_messages_still_holds_the_result_stored_beside_it():
    bag = Bag(STORED / "bag")
    messages = {
        record.topic.split("/")[-1]: message for record, message in bag.messages(bag.topics)
    }
    result, stored = (
        read_result(**messages),
        json.loads((STORED / "result" / "trusses.json").read_text()),
    )
    written = as_json(result)
    assert stored.keys() <= written.keys()
    for old, new, truss in zip(stored["trusses"], written["trusses"], result.trusses, strict=True):
        assert old.keys() <= new.keys() and len(old["fruits"]) == 3
        for before, after in zip(old["fruits"], new["fruits"], strict=True):
            assert all(
                after[key] == pytest.approx(value, abs=1e-5) for key, value in before.items()
            )
        np.testing.assert_array_equal(
            read_cloud(STORED / "result" / old["cloud"]).points, truss.cloud.points
        )
