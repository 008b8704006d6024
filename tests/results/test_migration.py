"""Folders of every released format open, and merge with each other."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import toy

from s3geom import InputError, Results
from s3geom.merge import merge

DATA = Path(__file__).parents[1] / "data"
FORMAT_1, FORMAT_2 = DATA / "results-format-1", DATA / "results-format-2"


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("s3geom.report.figures.draw_figures", lambda plan, folder: None)


def test_format_1_opens_whole():
    stored = json.loads((FORMAT_1 / "run.json").read_bytes())
    results = Results.load(FORMAT_1)
    for part in stored.keys() - {"format", "files", "figures", "metrics", "details", "upstreams"}:
        assert results.run[part] == stored[part]
    for name, about in stored["upstreams"].items():
        assert results.run["upstreams"][name] == about | {"precision": "float32"}
    assert results.run["details"] == [entry | {"finding": ""} for entry in stored["details"]]
    for name, about in results.run["metrics"].items():
        reading = about.pop("scale")["reading"]
        assert about | {"help": reading} == stored["metrics"][name] | {"at_default": None}
    assert results.arrays["logmel", 0, "centroids:phone"]["points"].shape == (39, 40)
    assert not results.complete and results.table["value"][0] == 0.6186359269932757


def test_format_1_is_rewritten_in_place_and_only_its_probes_get_a_direction(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    Results.load(folder).save(folder)
    run = json.loads((folder / "run.json").read_bytes())
    directions = {name: about["scale"]["better"] for name, about in run["metrics"].items()}
    assert directions == {"speaker_acc": "higher", "ph_spk": None, "cosines": None}
    assert run["format"] == 4 and Results.load(folder).run == Results.load(FORMAT_1).run
    assert (folder / "results.csv").read_bytes() == (FORMAT_1 / "results.csv").read_bytes()
    page = (folder / "report.html").read_text("utf-8")
    assert "Speaker accuracy is highest at logmel layer 0: 0.619" in page
    assert '["balanced accuracy",0.61' in page


def test_a_damaged_record_of_format_1_is_refused(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    (folder / "run.json").write_text((FORMAT_1 / "run.json").read_text().replace('"help"', '"x"'))
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        Results.load(folder)


def test_format_2_opens_with_its_scales_statuses_and_findings(tmp_path):
    results = Results.load(FORMAT_2)
    assert results.table["status"].tolist() == ["", "", "capped"]
    assert results.arrays["logmel_12", 0, "centroids:phone"]["points"].shape == (39, 12)
    results.save(tmp_path)
    assert Results.load(tmp_path).run == results.run
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "lag is lowest at logmel_12 layer 0: 12.5 ms" in page
    assert "lag (logmel_12 layer 0): Stops are found early." in page


def test_format_3_opens_with_its_replicates_and_seeds_and_merges_with_format_1(tmp_path):
    results = Results.load(DATA / "results-format-3")
    places = ("logmel_12", 0), ("logmel_8", 0)
    found = results.difference("speaker_id", *places)
    assert [found.value, found.low, found.units] == pytest.approx([0.1126182, 0.0772475, 40])
    assert results.seeds["seed"].tolist() == 4 * [0, 1, 2]
    results.save(tmp_path)
    assert Results.load(tmp_path).run == results.run
    merged = merge([Results.load(FORMAT_1), results])
    assert merged.difference("speaker_id", *places) == found


def test_format_4_opens_with_its_precisions_and_allows_for_drift_in_differences(tmp_path):
    results = Results.load(DATA / "results-format-4")
    assert results.run["upstreams"]["fragile"]["precision"] == "bfloat16"
    assert results.table["status"].str.contains("approximate").any()
    places = ("fragile", 2), ("fragile", 1)
    drift = sum(results.precision_bounds("phone_acc")[place] for place in places)
    found = results.difference("phone_acc", *places)
    results.save(tmp_path)
    assert Results.load(tmp_path).run == results.run
    assert "is approximate" in (tmp_path / "report.html").read_text("utf-8")
    results.run["details"] = []
    plain = results.difference("phone_acc", *places)
    assert drift > 0.002 and found.high == pytest.approx(plain.high + drift)
    assert found.p > plain.p and "approximate" in found.status


@pytest.mark.parametrize("order", [1, -1])
def test_formats_1_and_2_merge_with_the_scales_of_format_2(order, tmp_path):
    old, new = Results.load(FORMAT_1), Results.load(FORMAT_2)
    merge([old, new][::order]).save(tmp_path)
    merged = Results.load(tmp_path)
    both = pd.concat([old.table, new.table][::order], ignore_index=True)
    pd.testing.assert_frame_equal(merged.table, both)
    for name, about in new.run["metrics"].items():
        assert merged.run["metrics"][name]["scale"] == about["scale"]


@pytest.mark.parametrize("change", [{"balanced": True}, {"unheard_of": 1}])
def test_a_metric_with_other_options_than_in_format_1_is_refused(change):
    new = Results.load(FORMAT_2)
    new.run["metrics"]["ph_spk"]["options"] |= change
    with pytest.raises(InputError, match="metric 'ph_spk'"):
        merge([Results.load(FORMAT_1), new])


def test_data_and_labels_have_the_digests_that_format_1_gave_them(toy_root):
    """Otherwise no stored run would merge with a new one. The phones have equal neighbours."""
    data = toy.run(toy_root, toy.recipe(toy_root, metrics={"isoscore": {}})).run["data"]
    speaker, phone = data["labels"].values()
    assert data["digest"] == "c425c897b81591a380a3672c6ce0e1a7"
    assert speaker["digest"] == "0fd24c786427ea5d669c6bd7ac0ec225"
    assert phone["digest"] == "0549947399ed5aca429a62fecf4eaf2b" != phone["tokens_digest"]
