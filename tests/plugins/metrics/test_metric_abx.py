import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
import yaml
from abx_corpora import Tokens
from metric_layers import RATE, measure
from pretend_gpu import pretend_gpu
from pydantic import ValidationError
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.report.layer_plots import plot_layer
from s3geom.report.view import View
from s3geom_plugins.metrics.abx import design, distances, metric, paths
from s3geom_plugins.metrics.abx.metric import Abx

NO_LIMITS = {"max_group": None, "max_x_across": None}
HEADER = "#file onset offset #phone prev-phone next-phone speaker"
SPEAKERS = pytest.mark.parametrize("speaker", ["within", "across"])


def abx(data, speaker="across", seed=0, **options):
    source = {} if "items" in options else {"label": "phone"}
    return measure(data.layer(seed), "abx", speaker=speaker, **source, **options)


def assert_is_literal(data, **options):
    result, expected = abx(data, **options, **NO_LIMITS), data.literal_errors(**options)
    classes, matrix = result.arrays["classes"], result.arrays["pair_errors"]
    found = {(classes[a], classes[b]): matrix[a, b] for a, b in np.argwhere(np.isfinite(matrix))}
    assert found == pytest.approx(expected, abs=1e-9)
    assert result.value == pytest.approx(np.mean([*expected.values()]), abs=1e-9)


@SPEAKERS
@pytest.mark.parametrize("distance", ["angular", "euclidean"])
@pytest.mark.parametrize(("context", "span"), [("within", "triphone"), ("any", "phone")])
@pytest.mark.parametrize("seed", range(2))
def test_it_equals_the_literal_definition(speaker, distance, context, span, seed):
    tokens = 60 if context == "within" else 24
    data = Tokens(seed, 3, tokens, [*"AABBCD", "SIL", "SPN"], lengths=(0, 4))
    assert_is_literal(data, speaker=speaker, context=context, span=span, distance=distance)


@SPEAKERS
def test_ties_between_paths_and_between_items(speaker):
    data = Tokens(0, width=1)
    data.x = data.x.round()
    assert_is_literal(data, speaker=speaker, distance="euclidean")


def test_frames_of_zeros_are_at_a_right_angle_to_the_others():
    data = Tokens(0, lengths=(1, 2))
    data.x[::9] = 0
    assert_is_literal(data, speaker="across")


def test_small_angles_around_a_large_mean_are_kept():
    data = Tokens(0)
    data.x = 1 + np.float32(3e-4) * data.x
    expected = np.mean([*data.literal_errors("across").values()])
    assert abx(data, **NO_LIMITS).value == pytest.approx(expected, abs=2e-3)


@SPEAKERS
def test_batches_tasks_and_threads_do_not_change_the_value(speaker, monkeypatch):
    data, threads = Tokens(0, 9, 80), torch.get_num_threads()
    expected = abx(data, speaker, max_group=3)
    monkeypatch.setattr(distances, "BATCH_VALUES", 2000)
    monkeypatch.setattr(design, "_X_FRAMES", 10)
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            found = abx(data, speaker, max_group=3)
            assert torch.get_num_threads() == count
            assert (found.value, found.low) == pytest.approx((expected.value, expected.low))
    finally:
        torch.set_num_threads(threads)


def test_products_are_on_the_layers_device(monkeypatch):
    data, devices, linear = Tokens(0), set(), s3geom.linear
    data.x[::9] = 0
    options = {"label": "phone", "speaker": "across"}
    collapsed = options | {"collapse": "speaker", "directions": 1}
    expected = [measure(data.layer(), "abx", **each).value for each in (options, collapsed)]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # the pretence holds in one thread
    monkeypatch.setattr(
        s3geom, "linear", lambda x, *rest: devices.add(x.is_cuda) or linear(x, *rest)
    )
    layer = data.layer()
    layer.device = "cuda"
    with pretend_gpu():
        found = [measure(layer, "abx", **each).value for each in (options, collapsed)]
    assert devices == {True}
    assert found == pytest.approx(expected)


@SPEAKERS
def test_limits_are_seeded_and_unbiased(speaker):
    """Two speakers have a noisy context to themselves, which an unweighted mean overrates."""
    data = Tokens(0, 6, 96, "AB", lengths=(1, 2), noise=0.3, width=16)
    data.names = data.names.astype("U3")
    data.names[:, ::2], data.names[:2, 48::2], data.names[:, 3::4] = "C", "D", "SIL"
    data.x.reshape(6, 96, -1)[:2, 48:] = np.random.default_rng(0).normal(size=(2, 48, 16))
    options = {"speaker": speaker, "span": "phone"}
    limits = {"max_group": 2, "max_x_across": 1}
    results = [abx(data, seed=seed, **options, **limits) for seed in range(60)]
    values = np.array([result.value for result in results])
    assert abx(data, **options, **limits).value == values[0]
    exact, margin = abx(data, **options, **NO_LIMITS).value, 3 * values.std() / len(values) ** 0.5
    assert abs(values.mean() - exact) < margin
    if speaker == "across":
        unweighted = np.mean([result.details["zerospeech_weighting"] for result in results])
        assert abs(unweighted - exact) > margin


def test_the_pass_across_speakers_serves_within_too(monkeypatch):
    data = Tokens(0, 4, 100)
    alone, layer = abx(data, "within", max_group=3), data.layer()
    measure(layer, "abx", label="phone", speaker="across", max_group=3)
    other = measure(layer, "abx", label="phone", speaker="within", max_group=2)
    monkeypatch.delattr(distances, "Comparer")
    shared = measure(layer, "abx", label="phone", speaker="within", max_group=3)
    assert shared.value == pytest.approx(alone.value) != other.value


def test_limits_bound_each_cell():
    rng = np.random.default_rng(0)
    contexts, speakers, phones = rng.integers([2, 9, 3], size=(2000, 3)).T
    limits = {"max_group": 10, "max_x_across": 5, "seed": 0}
    drawn = design.Design(contexts, speakers, phones, np.ones(2000, int), across=True, **limits)
    tasks = list(drawn.tasks())
    assert len(tasks) == 2 * 9
    for task in tasks:
        assert np.diff(task.bounds).tolist() == [10, 10, 10]
        assert (phones[task.x] == task.phones[task.x_groups]).all()
        cells, sizes = np.unique([phones[task.x], speakers[task.x]], axis=1, return_counts=True)
        assert sizes.tolist() == [10] * 3 * (1 + 5)
        assert np.sum(cells[1] == task.speaker) == 3


@SPEAKERS
def test_the_interval_is_the_jackknife_over_speakers(speaker):
    from scipy import stats

    data, values = Tokens(0, 8, 40), []
    result = abx(data, speaker, **NO_LIMITS)
    for left_out in range(8):
        others = Tokens(0, 8, 40)
        others.names = np.where(np.arange(8)[:, None] == left_out, "SIL", others.names)
        without = abx(others, speaker, **NO_LIMITS)
        values.append(without.value)
    assert without.low is None and "needs 8 speakers" in without.message
    assert result.replicates.values == pytest.approx(values) and without.replicates is None
    margin = stats.t.ppf(0.975, 7) * (7 * np.var(values)) ** 0.5
    odds = result.value / (1 - result.value)
    ends = odds * np.exp(np.array([-margin, margin]) / (result.value * (1 - result.value)))
    assert [result.low, result.high] == pytest.approx(ends / (1 + ends))


@SPEAKERS
def test_the_interval_holds_the_mean_over_corpora(speaker):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/abx_intervals.py"))
    share, width = benchmark["coverage"](10, "unequal", speaker, 80)
    assert share >= 0.88 and width < 1.7


def test_phones_dealt_at_random_score_the_chance_level():
    values = []
    for seed in range(20):
        data = Tokens(seed, 5, 100)
        data.names = np.random.default_rng(seed).permuted(data.names, axis=1)
        result = abx(data)
        values.append(result.value)
    assert np.mean(values) == pytest.approx(result.chance, abs=0.01)


def test_collapse_scores_the_frames_without_the_speakers_directions():
    data = Tokens(0, 5, width=6)
    data.x += 2
    found = abx(data, collapse="speaker", directions=2, **NO_LIMITS)
    with pytest.raises(s3geom.InputError, match="5 classes of 'speaker', which span at most 4"):
        abx(data, collapse="speaker")
    centroids = np.array([data.x[data.by == speaker].mean(0) for speaker in range(5)])
    directions = np.linalg.svd(centroids - centroids.mean(0))[2][:2]
    data.x = data.x - data.x @ directions.T @ directions
    assert found.value == pytest.approx(np.mean([*data.literal_errors("across").values()]))


def test_the_hardest_pair_is_named():
    data = Tokens(0, 4, 100, "ABC", noise=0.3)
    data.names[:, ::2][data.names[:, ::2] == "C"] = "D"
    result = abx(data, context="any", span="phone")
    assert result.details["hardest_pairs"][0] == ["C", "D"]
    assert result.finding.startswith("The hardest pairs are C/D")


def item_lines(data, inset=0.0):
    return [
        f"u{who:04} {(start + inset) / RATE} {(stop - inset) / RATE} {' '.join(names)} s{who}"
        for who, start, stop, *names in data.items()
    ]


@pytest.mark.parametrize("inset", [0, 0.5])  # 0.5 puts both times exactly on frames, which count
def test_an_item_file_gives_the_labels_value(tmp_path, inset):
    data, file = Tokens(0, 4, 100), tmp_path / "a.item"
    file.write_text("\r\n".join([f"\ufeff{HEADER}", *reversed(item_lines(data, inset)), ""]))
    limits = {"max_group": 2, "max_x_across": 2}
    assert abx(data, items=file, **limits).value == abx(data, **limits).value


def test_an_item_file_names_its_own_speakers(tmp_path):
    """It may know more of them than the corpus does, as with one folder of all the audio."""
    file = tmp_path / "a.item"
    data = Tokens(0, 4, 200)
    lines = [line + "xy"[i % 2] for i, line in enumerate(item_lines(data))]
    file.write_text("\n".join([HEADER, *lines]))
    units = abx(data, items=file).replicates.units
    assert list(units) == [f"s{who}{half}" for who in range(4) for half in "xy"]


def test_items_without_frames_are_counted(tmp_path):
    data, file = Tokens(0), tmp_path / "a.item"
    end = data.lengths[0].sum() / RATE
    empty = ["u0000 0.011 0.029 A A A s0", f"u0000 {end} {end + 0.02} A A A s0"]
    file.write_text("\n".join([HEADER, *item_lines(data), *empty]))
    result = abx(data, items=file)
    assert result.value == abx(data).value
    assert result.details["items_without_frames"] == 2 and "have no frame" in result.message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("other 0 0.1 A B C s0", "line 3: the study has no utterance 'other'"),
        ("u0000 0 0.1 A B s0", "line 3: 6 cells"),
        ("u0000 0 soon A B C s0", "line 3.*soon"),
        ("u0000 0 100 A B C s0", "line 3: the item ends at 100 s"),
        ("u0000 0.3 0.1 A B C s0", "line 3: the item is from 0.3 to 0.1"),
        ("u0000 -1 0.1 A B C s0", "line 3: the item is from -1"),
        ("u0000 nan 0.1 A B C s0", "line 3: the item is from nan"),
        ("u0000 0.0 0.20 A B C s0", "line 3: an earlier item"),
    ],
)
def test_a_bad_item_is_refused_by_its_line(tmp_path, line, words):
    file = tmp_path / "a.item"
    file.write_text(f"{HEADER}\nu0000 0 0.2 A B C s0\n{line}\n")
    with pytest.raises(s3geom.InputError, match=words):
        Abx(items=file, speaker="within").check(Tokens(0).layer().dataset)


@pytest.mark.parametrize(
    ("text", "words"), [(HEADER, "no items"), ("#file onset offset #phone\nu0000 0 1 A", "speaker")]
)
def test_an_item_file_needs_all_columns_and_some_items(tmp_path, text, words):
    (tmp_path / "a.item").write_text(text)
    with pytest.raises(s3geom.InputError, match=words):
        abx(Tokens(0), items=tmp_path / "a.item")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"label": "phone", "items": "a.item"},
        {"items": "a.item", "span": "phone"},
        {"label": "phone", "directions": 3},
        {"label": "phone", "max_group": 1},
        {"label": "phone", "pool": "phone"},
        {"label": "phone", "part": "middle"},
    ],
)
def test_contradictory_options_are_refused(options):
    with pytest.raises(ValidationError):
        Abx(speaker="within", **options)


def test_a_label_without_tokens_is_refused():
    with pytest.raises(s3geom.InputError, match="timed label"):
        measure(Tokens(0).layer(), "abx", label="speaker", speaker="within")


@pytest.mark.parametrize(
    ("data", "speaker"),
    [(Tokens(0, 1), "across"), (Tokens(0, 3, 4), "within"), (Tokens(0, 1, 2), "within")],
)
def test_too_few_items_give_no_value(data, speaker):
    with pytest.raises(s3geom.UndefinedError, match="too few for any cell"):
        abx(data, speaker)


@pytest.mark.parametrize("has_home", [True, False])
def test_the_loops_compile_where_the_package_cannot_be_written(tmp_path, has_home):
    """A file in place of a folder stops writing even for root."""
    shutil.copy(paths.__file__, tmp_path)
    (tmp_path / "__pycache__").touch()
    home = tmp_path / ("home" if has_home else "__pycache__")
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    environment.pop("NUMBA_CACHE_DIR", None)
    code = "import paths, numpy as np; a = np.arange(3); print(paths.item_rows(a, a, a, 1))"
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment).strip() == b"[1 2 3]"
    assert any(tmp_path.rglob("*.nbc")) == has_home


def test_conformance():
    s3geom.testing.check_metric(Abx(label="phone", speaker="across"))


def test_sharding_changes_nothing_and_the_report_draws_the_pairs(toy_root):
    options = {"label": "phone", "speaker": "across", "context": "any", "max_x_across": 2}
    metrics = {"told_apart": {"use": "abx", "max_group": 3, **options}}
    first, second = (
        toy.run(toy_root, toy.recipe(toy_root, metrics=metrics, storage={"shard_seconds": seconds}))
        for seconds in (2, 1000)
    )
    np.testing.assert_allclose(first.table.value, second.table.value, atol=2e-4)
    (matrix,) = plot_layer(View(first, ()), "toy", 0).pair_errors
    assert matrix.classes == sorted(toy.PHONES)
    assert np.nanmean(matrix.shares) == pytest.approx(first.table.value[0])


@pytest.mark.parametrize("aligned", [True, False])
def test_check_warns_of_a_condition_that_takes_hours(toy_root, monkeypatch, aligned):
    options = {"use": "abx", "label": "phone", "speaker": "across"}
    metrics = {"usual": options, "all": options | NO_LIMITS | {"context": "any"}}
    recipe = toy.recipe(toy_root, metrics=metrics)
    if not aligned:
        recipe["labels"]["phone"] = {"use": "align"}
        for audio in toy_root.glob("audio/*/*.wav"):
            audio.with_suffix(".txt").write_text("one two")
    (toy_root / "toy.yaml").write_text(yaml.safe_dump(recipe))
    arguments = ["check", str(toy_root / "toy.yaml")]
    assert "Caution" not in CliRunner().invoke(app, arguments).output
    monkeypatch.setattr(metric, "_PAIRS_A_SECOND", 200)
    output = CliRunner().invoke(app, arguments).output
    assert "metrics.all: it will take about" in output and "metrics.usual" not in output
