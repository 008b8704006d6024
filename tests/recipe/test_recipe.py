import os
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import pytest
import toy
import yaml

import s3geom
from s3geom.recipe.building import load_recipe
from s3geom.recipe.document import read_document, shipped_recipes
from s3geom.recipe.registry import Registry


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_are_valid(name):
    assert load_recipe(name).selected


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("metrcs.x={}", "Did you mean 'metrics'"),
        ("corpus.subsett=dev-clean", "corpus: .*Did you mean 'subset'"),
        ("centroids.min_frame=3", "centroids: .*Did you mean 'min_frames'"),
        ("upstreams.wav2vek2={}", "upstreams.wav2vek2: .*Did you mean 'wav2vec2'"),
        ("upstreams.hubert.layers=[0, 13]", "no layer 13.*nearest is 12"),
        ("upstreams.hubert.layers=-14", "no layer -14.*nearest is 0"),
        ("upstreams.hubert.layers=4-0", "upstreams.hubert: layers: '4-0' is neither"),
        ("upstreams.hubert.layers=0-99999999999", "is neither a layer nor a rising range"),
        ("metrics.ph_spk.of=phones", "metrics.ph_spk.of: .*Did you mean 'phone'"),
        ("metrics.phone_acc.split=across_speakers", "Did you mean 'across_speaker'"),
        ("metrics.extra={use: probe, label: phone}", "'split' is required"),
        ("metrics.cka={upstream: logmel, layer: 1}", "in logmel, unknown layer '1'"),
        ("correlations=[[ph_ph, phone_ac]]", "Did you mean 'phone_acc'"),
        ("centroids.mask=fone", "Did you mean 'phone'"),
        ("corpus.root=nowhere", "corpus.root: .*nowhere does not exist"),
        ("upstreams.all={use: logmel}", "taken"),
        ("seed", "key.path=value"),
        ("seed.x=1", "seed"),
    ],
)
def test_mistakes_are_named(override, words):
    with pytest.raises(s3geom.InputError, match=words):
        load_recipe("paper", [override])


def test_an_empty_section_is_its_default():
    assert load_recipe("paper", ["correlations=", "centroids="]).settings.correlations == []


def test_only_is_checked():
    assert load_recipe("paper", only=["logmel", "hubert"]).selected == ["hubert", "logmel"]
    with pytest.raises(s3geom.InputError, match="Did you mean 'logmel'"):
        load_recipe("paper", only=["log_mel"])


def test_paths_are_relative_to_where_they_were_written(tmp_path, monkeypatch):
    for name in ("study/audio", "here/audio"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "study/a.ctm").touch()
    recipe = toy.recipe(tmp_path, corpus={"use": "folder", "root": "audio"})
    recipe["labels"]["phone"]["path"] = "a.ctm"
    (tmp_path / "study/r.yaml").write_text(yaml.safe_dump(recipe))
    monkeypatch.chdir(tmp_path / "here")
    assert load_recipe("../study/r.yaml").corpus.root == tmp_path / "study/audio"
    changed = load_recipe("../study/r.yaml", ["corpus.root=audio"])
    assert changed.corpus.root == tmp_path / "here/audio"
    assert changed.labels["phone"].path == tmp_path / "study/a.ctm"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_stays_as_typed(tmp_path, encoding):
    text = "a: [no, on, 007, 1.10, 1:30, 2024-01-02, NA, é, 7, 0.5, true]\r\nnull: 1\r\n1: 2\r\n"
    (tmp_path / "r.yaml").write_bytes(text.encode(encoding))
    typed = ["no", "on", "007", "1.10", "1:30", "2024-01-02", "NA", "é", 7, 0.5, True]
    assert read_document(tmp_path / "r.yaml").data == {"a": typed, "null": 1, "1": 2}


def aliases(value, count):
    """Lines in each of which `value` holds aliases to the line before."""
    lines = [f"a{i + 1}: &a{i + 1} {value.format(f'*a{i} ')}" for i in range(count)]
    return "\n".join(["a0: &a0 {k: v}", *lines]).encode()


def test_limits_hold_for_dicts_and_overrides_and_spare_a_long_list():
    looped = {}
    looped["corpus"] = looped
    for recipe, overrides in [(looped, ()), ({}, ["a." * 2000 + "b=1"]), ({}, ["a=&a [*a]"])]:
        with pytest.raises(s3geom.InputError, match="limit is 50 levels"):
            read_document(recipe, overrides)
    assert len(read_document({"ids": ["84-121123-0000"] * 300_000}).data["ids"]) == 300_000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a: 1\na: 2", "(?s)'a' is given twice.*line 2"),
        (b"a:\n\tb: 1", "not tabs"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2".encode(), "no-break spaces"),
        (b"a: caf\xe9", "UTF-8"),
        (b"", "not a recipe"),
        (b"a: !!python/name:os.getcwd", "not valid YAML"),
        (b"a: !!int b", "not valid YAML"),
        pytest.param(b"a: " + b"[" * 2000 + b"]" * 2000, "limit is 50 levels", id="brackets"),
        (b"a: &a [*a]", "limit is 50 levels"),
        (b"a: &a {<<: *a}", "limit is 50 levels"),
        pytest.param(aliases("[{0}]", 60), "limit is 50 levels", id="chain"),
        pytest.param(aliases("[" + "{0}," * 10 + "]", 10), "1,000,000 values", id="lists"),
        pytest.param(aliases("{{<<: [" + "{0}," * 10 + "]}}", 10), "too large", id="merges"),
    ],
)
def test_unreadable_recipes_name_the_cause(tmp_path, content, words):
    (tmp_path / "r.yaml").write_bytes(content)
    with pytest.raises(s3geom.InputError, match=words):
        load_recipe(tmp_path / "r.yaml")


def test_set_does_not_change_an_aliased_entry(tmp_path):
    (tmp_path / "r.yaml").write_text("m: {a: &x {k: 1}, b: *x, c: {<<: *x, j: 2}}")
    data = read_document(tmp_path / "r.yaml", ["m.a.k=5"]).data
    assert data["m"] == {"a": {"k": 5}, "b": {"k": 1}, "c": {"k": 1, "j": 2}}


class Learner(toy.Toy):
    checkpoint: Path


def test_a_glob_is_a_sweep_over_steps(toy_root):
    for step in (500, 1000, 10000):
        (toy_root / f"w2v2-step{step}.v1").write_text(str(step))
    entry = {"checkpoint": str(toy_root / "w2v2-step*00.v1"), "layers": [0]}
    recipe = toy.recipe(toy_root, upstreams={"learner": entry, "toy": {}})
    upstreams = toy.run(toy_root, recipe, plugins=[Learner], only=["learner"]).run["upstreams"]
    assert list(upstreams) == ["learner@500", "learner@1000", "learner@10000"]
    assert upstreams["learner@1000"]["sweep"] == {"name": "learner", "step": 1000}
    assert len({upstream["key"] for upstream in upstreams.values()}) == 3


def sweep_of(root, *files):
    for name in files:
        (root / name).touch()
    recipe = toy.recipe(root, upstreams={"learner": {"checkpoint": str(root / "*.ckpt")}})
    return list(load_recipe(recipe, plugins=[Learner]).upstreams)


def test_the_decimals_of_a_loss_are_no_step(toy_root):
    files = "epoch=0-step=500-loss=0.91.ckpt", "epoch=1-step=1000-loss=0.35.ckpt"
    assert sweep_of(toy_root, *files) == ["learner@500", "learner@1000"]


def test_steps_must_share_a_unit(toy_root):
    assert sweep_of(toy_root, "100k.ckpt", "500k.ckpt") == ["learner@100", "learner@500"]
    with pytest.raises(s3geom.InputError, match="different units"):
        sweep_of(toy_root, "1M.ckpt")


class Untyped(toy.Toy):
    arguments: dict[str, Any]
    names: tuple[str, ...] = ()
    mode: Literal["on", "off"] = "on"
    causal: bool = True


def test_false_is_false_among_the_arguments_for_slurm(toy_root):
    slurm = "cluster={slurm: {nanny: False, queue: 'False', account: 24.10}}"
    given = load_recipe(toy.recipe(toy_root), [slurm], plugins=[Untyped]).settings.cluster.slurm
    assert given["nanny"] is False and (given["queue"], given["account"]) == ("False", "24.10")


def test_false_is_false_in_an_option_that_has_no_type(toy_root):
    def built(options):
        overrides = [f"upstreams={{untyped: {{{options}}}}}"]
        return load_recipe(toy.recipe(toy_root), overrides, plugins=[Untyped]).upstreams["untyped"]

    upstream = built(
        "arguments: {a: False, b: [1e-5, 0.10, None], c: ['False', 'no', none, 007]}, "
        "names: [False, 0.10, no], mode: off, causal: no"
    )
    texts = ["False", "no", "none", "007"]
    assert upstream.arguments == {"a": False, "b": [1e-5, 0.1, None], "c": texts}
    assert upstream.names == ("False", "0.10", "no")
    assert upstream.mode == "off" and upstream.causal is False
    assert {type(name) for name in (*upstream.names, upstream.mode)} == {str}
    with pytest.raises(s3geom.InputError, match=r"arguments\.causal: no could be text"):
        built("arguments: {causal: no}")


def test_a_layer_that_only_loading_can_rule_out_is_refused_before_encoding(toy_root):
    with pytest.raises(s3geom.InputError, match="no layer 3"):
        toy.run(toy_root, set=["upstreams.deep={use: toy, layers: [3]}"])
    assert toy.encodings(toy_root) == 0


def install(folder, package, source):
    info = folder / f"{package}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[s3geom]\nplugin = {package}\n")
    (folder / f"{package}.py").write_text(source)
    os.utime(folder)
    metadata.MetadataPathFinder().invalidate_caches()


def test_broken_and_clashing_packages_are_named_and_spare_other_recipes(tmp_path, monkeypatch):
    claim = (
        "import s3geom\nclass M(s3geom.Metric): ...\n"
        "@s3geom.hookimpl\ndef s3geom_metrics(): return {'twice': M}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    install(tmp_path, "needy", "import not_installed_anywhere")
    install(tmp_path, "misspelt", claim.replace("s3geom_metrics", "s3geom_metric"))
    install(tmp_path, "first", claim)
    install(tmp_path, "second", claim)
    problems = " ".join(Registry.discover().problems)
    assert "'needy'" in problems and "'misspelt'" in problems
    assert load_recipe("demo").selected
    with pytest.raises(s3geom.InputError, match=r"(?=.*'first')(?=.*'second')"):
        load_recipe("demo", ["metrics.twice={}"])
    with pytest.raises(s3geom.InputError, match=r"'needy'.*not_installed_anywhere"):
        load_recipe("demo", ["metrics.needed={}"])
