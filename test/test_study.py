import json

import numpy as np
import pytest
import torch
import yaml
from pcc_ensemble_ros.training.__main__ import main
from pcc_ensemble_ros.training.study.ensemble_tables import perfect_gain
from pcc_ensemble_ros.training.study.outputs import Outputs
from pcc_ensemble_ros.training.study.plans import load_plan
from pcc_ensemble_ros.training.study.significance import regression, repeated_anova
from scipy import stats

from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.resources import CONFIG

from helpers import SHARED, needs_shared_data
from tiny_networks import TINY_SIZES, ellipsoid_pairs, write_pairs


def run_study(folder, data, networks, **plan):
    pytest.importorskip("submitit")
    learners = {}
    for name, (network, sizes) in networks.items():
        recipe = {"network": network, "sizes": TINY_SIZES[network] | sizes, "steps": 3, "batch": 2}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(recipe))
        learners[name] = str(folder / f"{name}.yaml")
    (folder / "plan.yaml").write_text(yaml.safe_dump({"learners": learners, **plan}))
    assert (
        main(
            [
                "study",
                str(folder / "plan.yaml"),
                "--data",
                str(data),
                "--output",
                str(folder / "out"),
            ]
        )
        == 0
    )
    return (folder / "out" / "report.md").read_text()


def test_the_thesis_study_reports_and_resumes_without_scoring_again(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    networks = {"pcn": ("pcn", {}), "topnet": ("topnet", {})}
    plan = {"kind": "ensembles", "members": 1, "more_members": {"pcn": 3}, "points": 100}
    plan |= {"strategies": ["bagging"], "homogeneous": [2, 3], "heterogeneous": [2]}
    report = run_study(tmp_path, write_pairs(tmp_path), networks, **plan)
    assert "| pcn | bagging | 3 |" in report and "| pcn+topnet | bagging | 2 |" in report
    assert "one-way ANOVA" in report and "gain of perfect members" in report
    assert len(list((tmp_path / "out").glob("*.png"))) == 5
    scores = json.loads((tmp_path / "out" / "scores.json").read_text())
    assert {rows[-1]["points"] for key, rows in scores.items() if "aggregation" not in key} == {100}

    combined, asked = Outputs.combined, []
    monkeypatch.setattr(Outputs, "combined", lambda *given: asked.append(given) or combined(*given))
    assert run_study(tmp_path, tmp_path, networks, **plan) == report
    assert all(len(given) == 5 for given in asked)  # only the galleries' few shapes


def test_the_ablation_reports_both_regions_and_the_encoders(tmp_path):
    (data := tmp_path / "shapes").mkdir()
    for index, shape in enumerate(ellipsoid_pairs(5, points=300)[1]):
        np.save(data / f"{index}.npy", shape)
    networks = {
        "ours": ("cpnet", {}),
        "theirs": ("cpnet", {"encoder": "pfnet", "decoder": "pfnet"}),
    }
    report = run_study(tmp_path, data, networks, kind="ablation", split="test", emd_points=16)
    assert report.count("| theirs | all |") == 4 and "## Missing part: the ablation" in report
    assert "| Multi-Edge, one graph |" in report


@pytest.mark.parametrize("path", sorted((CONFIG / "studies").iterdir()), ids=lambda p: p.stem)
def test_each_shipped_plan_is_valid(path):
    assert len(load_plan(path.stem).recipes()) >= 5


def test_the_gain_of_perfect_members_matches_sampling_a_sphere():
    torch.manual_seed(0)
    truth, pooled = torch.nn.functional.normalize(torch.randn(1, 11 * 2048, 3), dim=-1).split(
        [2048, 20480], 1
    )
    measured = 1 - chamfer(pooled, truth) / chamfer(pooled[:, :2048], truth)
    assert perfect_gain(10, 2048, 2048) == pytest.approx(float(measured), abs=0.015)


def test_the_repeated_anova_of_two_treatments_is_the_paired_t_test():
    table = np.random.default_rng(0).normal(size=(2, 12))
    assert repeated_anova(table) == pytest.approx((stats.ttest_rel(*table).statistic ** 2, 1, 11))


def test_the_regression_finds_a_planted_effect_and_interaction():
    rng, names = np.random.default_rng(0), list("abcdef")
    subsets = [tuple(n for i, n in enumerate(names) if mask >> i & 1) for mask in range(64)]
    scores = {
        s: 5 - 2 * ("a" in s) + {"b", "c"}.issubset(s) + rng.normal() * 0.01
        for s in subsets
        if len(s) > 1
    }
    found = {
        row["term"]: round(row["estimate"], 1)
        for row in regression(scores, names)
        if row["p"] < 1e-4
    }
    assert found == {"intercept": 5, "a": -2, "b and c": 1}
    assert regression({s: v for s, v in scores.items() if len(s) in (3, 6)}, names) == []


def test_a_combiner_trains_on_an_ensembles_outputs(tmp_path):
    words = ["--data", str(write_pairs(tmp_path, points=600)), "--output", str(tmp_path / "run")]
    assert main(["fit", "combiner", "--combines=pcn", "--steps=2", "--batch=2", *words]) == 0
    assert (
        Checkpoint.load(tmp_path / "run" / "weights.safetensors").description.network == "combiner"
    )


def test_pick_on_pairs_writes_the_best_that_it_tried_or_says_that_none_fits(tmp_path, capsys):
    words = [
        "pick",
        "pcn",
        "pointr",
        "--data",
        str(write_pairs(tmp_path)),
        "--output",
        str(tmp_path / "e.yaml"),
    ]
    assert main([*words, "--budget-ms", "0"]) == 1 and "nothing fits" in capsys.readouterr().err
    assert main([*words, "--budget-ms", "1e6"]) == 0
    tried = {
        line.split(": ")[1]: float(line.split()[1][:-1])
        for line in capsys.readouterr().out.splitlines()[:-1]
    }
    picked = yaml.safe_load((tmp_path / "e.yaml").read_text())
    assert tried[f"{picked['criterion']} of {', '.join(picked['members'])}"] < 1.006 * min(
        tried.values()
    )
    assert main(words) == 1 and "exists" in capsys.readouterr().err


@needs_shared_data
def test_pick_on_frames_prefers_trussnet(tmp_path):
    options = (
        f"--most 1 --budget-ms 1e6 --criteria consensus --data {SHARED / 'greenhouse_synthetic'}"
    )
    (tmp_path / "one.yaml").write_text("members: [trussnet_0]")
    assert (
        main(
            [
                "pick",
                "pcn",
                str(tmp_path / "one.yaml"),
                *options.split(),
                "--output",
                str(tmp_path / "e.yaml"),
            ]
        )
        == 0
    )
    assert "trussnet_0" in load_definition(str(tmp_path / "e.yaml")).members[0]
