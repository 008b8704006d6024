"""What `s3geom check` advises when a run would not fit the disk."""

import re
import shlex

import pytest
import toy
import yaml
from typer.testing import CliRunner

from s3geom.cli import app
from s3geom.planning import economies, forecast


@pytest.fixture
def check(toy_root, monkeypatch):
    """Gives the bytes that a run needs, and the advice, on a disk of this size."""
    upstreams = {"small": {"use": "logmel"}, "deep": {"use": "cpc_untrained"}}
    probe = {"phone_acc": toy.recipe(toy_root)["metrics"]["phone_acc"]}
    recipe = toy.recipe(toy_root, upstreams=upstreams, metrics=probe, storage={})
    (toy_root / "toy.yaml").write_text(yaml.safe_dump(recipe))
    needs = []
    monkeypatch.setattr(forecast, "require_disk", lambda _, found: needs.append(found))

    def invoke(room, options=""):
        monkeypatch.setattr(economies, "LAPTOP_DISK", room)
        arguments = [str(toy_root / "toy.yaml"), "--cache", str(toy_root / "cache")]
        done = CliRunner().invoke(app, ["check", *arguments, *shlex.split(options)])
        assert done.exit_code == 0, done.output
        return forecast.disk_needed(needs.pop()), re.findall("to fit in .*, add (.*)", done.output)

    return invoke


def test_each_way_fits_and_gives_up_little_more_than_it_must(check):
    whole, advice = check(1e12)
    assert not advice
    room = 0.9 * whole
    hours, layers = check(room)[1]
    assert "storage.max_hours" in hours
    assert layers == '--set "upstreams.deep.layers=[0, 1, 3, 4]"'
    for way in (hours, layers):
        needed, advice = check(room, way)
        assert 0.85 * room < needed <= room and not advice


def test_nothing_is_advised_that_cannot_help(check):
    assert check(1000)[1] == []
