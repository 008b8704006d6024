"""Plugin files without hooks, and what is said of a plugin's error."""

import pytest
import toy
import yaml
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.recipe.registry import Registry

CLASSES = """
import s3geom
from s3geom_plugins.upstreams.logmel import LogMel

class Base(s3geom.Metric):
    pass

class _Private(Base):
    def compute(self, layer):
        return layer.width

class LayerWidth(_Private):
    pass

class MyMel(LogMel):
    pass
"""
HOOK = """
def s3geom_metrics():
    return {"wide": LayerWidth}
"""
BROKEN = """import numpy as np, s3geom

def helper():
    return np.linalg.inv(np.zeros((2, 2)))

class Broken(s3geom.{base}):
    def {method}(self, *arguments):
        return helper()
"""


def offered(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    claims = Registry.discover([tmp_path / "mine.py"]).claims
    return {n for named in claims.values() for n in named if "mine.py" in named[n][-1].package}


def test_a_file_without_a_hook_offers_its_own_public_classes(tmp_path):
    assert offered(tmp_path, CLASSES) == {"layer_width", "my_mel"}
    assert offered(tmp_path, CLASSES + "@s3geom.hookimpl" + HOOK) == {"wide"}


@pytest.mark.parametrize("source", [CLASSES + HOOK, "class Plain: pass"])
def test_an_unmarked_hook_or_no_plugin_is_refused(tmp_path, source):
    with pytest.raises(s3geom.InputError, match="offers nothing"):
        offered(tmp_path, source)


@pytest.mark.parametrize(
    ("base", "method", "change", "status"),
    [
        ("Metric", "compute", "metrics={broken: {}}", 1),
        ("Upstream", "load", "upstreams={broken: {}}", 1),
        ("LabelSource", "read", "labels.broken={}", 2),
        ("Corpus", "utterances", "corpus={use: broken}", 2),
    ],
)
def test_an_error_names_the_plugins_line(toy_root, monkeypatch, base, method, change, status):
    monkeypatch.chdir(toy_root)
    monkeypatch.setattr(s3geom.Results, "save", lambda *_, **__: None)  # drawing is slow
    (toy_root / "mine.py").write_text(BROKEN.format(base=base, method=method))
    recipe = toy.recipe(toy_root, plugins=[toy.__file__, "mine.py"], metrics={"isoscore": {}})
    (toy_root / "toy.yaml").write_text(yaml.safe_dump(recipe))
    for debug in ([], ["--debug"], []):
        result = CliRunner().invoke(app, ["run", "toy.yaml", "--set", change, *debug])
        assert result.exit_code == status
        said = " ".join(result.output.split())
        assert "mine.py, line 4: return np.linalg.inv" in said
        assert (f"line 8, in {method}" in said) == bool(debug)
