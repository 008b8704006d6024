"""Forecasts of memory and time. benchmarks/forecast.py compares them with real runs."""

import re
import subprocess
import sys

import numpy as np
import pytest
import toy
import yaml
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.planning.forecast import forecast
from s3geom.planning.memory_and_time import stages
from s3geom.planning.plan import make_plan
from s3geom.recipe.building import load_recipe
from s3geom_plugins.upstreams.common.transformer_cost import TransformerCost


class Declared(s3geom.Metric):
    needs = s3geom.Needs(frames=True, statistics=False)

    def estimated_cost(self, dataset, points, width):
        return s3geom.Cost(memory=7e9, operations=points * width)

    def compute(self, layer):
        return 0


class Stranger(s3geom.Metric):
    needs = s3geom.Needs(frames=True, statistics=False)

    def estimated_cost(self):
        raise AssertionError("its own method, which the host must leave alone")

    def compute(self, layer):
        return 0


def stages_of(root, **changes):
    recipe = load_recipe(toy.recipe(root, **changes), (), (), [Declared, Stranger])
    plan = make_plan(recipe, s3geom.Context(s3geom.Cache(root / "cache"), dry=True))
    return {each.title: each for each in stages(forecast(plan).values())}, plan.dataset


def test_a_metric_s_estimate_counts_for_each_layer(toy_root):
    upstreams, metrics = {"cpc_untrained": {"layers": [1, 2]}}, {"declared": {}, "stranger": {}}
    found, dataset = stages_of(toy_root, upstreams=upstreams, metrics=metrics)
    declared, stranger = found["declared on cpc_untrained"], found["stranger on cpc_untrained"]
    assert declared.cost.operations == pytest.approx(2 * 100 * dataset.seconds.sum() * 512, 0.01)
    assert 7e9 < declared.cost.memory < 8e9 and not declared.guessed
    assert stranger.guessed == "stranger"


def test_a_transformer_s_cost_is_what_torch_counts():
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    block = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    with FlopCounterMode(display=False) as counter:
        block(torch.zeros(1, 100, 64))
    cost = TransformerCost(other_weights=0, front_operations=0)
    one, three = (cost.of(s3geom.Shape(4, 64, 50), k, np.array([2.0])) for k in ([1], None))
    assert one.operations == pytest.approx(counter.get_total_flops(), 0.01)
    weights = sum(each.nbytes for each in block.parameters())
    assert three.memory - one.memory == pytest.approx(2 * weights, 0.02)


def test_check_says_what_it_cannot_know_and_loads_nothing(toy_root):
    recipe = toy.recipe(toy_root, metrics={"isoscore": {}})
    recipe["upstreams"]["cpc_untrained"] = {}
    (toy_root / "toy.yaml").write_text(yaml.safe_dump(recipe))
    arguments = ["check", str(toy_root / "toy.yaml"), "--cache", str(toy_root / "cache")]
    command = [sys.executable, "-X", "importtime", "-m", "s3geom", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"Memory: about .*, for encoding with cpc_untrained\nTime: ", done.stdout)
    assert "both leave out toy" in done.stdout
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)
    toy.run(toy_root, recipe, only=["toy"])
    assert "nothing to compute" in CliRunner().invoke(app, [*arguments, "--only", "toy"]).output
