"""The findings on best layers and on the order of models, and the table that a run ends with."""

import numpy as np
import pandas as pd
import pytest
from result_examples import record

from s3geom import Replicates, Results
from s3geom.cli.summary import print_summary
from s3geom.report.highlights import highlights, stated
from s3geom.report.ranking import Ranking
from s3geom.report.view import View
from s3geom.report.wording import where

SPEAKERS = [f"s{number}" for number in range(20)]


def view_of(skills, better="higher"):
    """Each layer is right this often in 100, give or take 1. Speakers differ by far more."""
    rng = np.random.default_rng(0)
    ease, rows, replicates = np.linspace(-20, 20, len(SPEAKERS)), [], {}
    for upstream, by_layer in skills.items():
        for layer, skill in enumerate(by_layer):
            right = skill + ease + rng.normal(size=len(ease))
            found = Replicates.of_counts(SPEAKERS, right, np.full(len(ease), 100))
            value, margin = right.mean() / 100, found.margin()
            rows.append([upstream, layer, "phone_acc", value, value - margin, value + margin, 0.5])
            replicates[upstream, layer, "phone_acc"] = [found]
    columns = ["upstream", "layer", "metric", "value", "low", "high", "chance"]
    table = pd.DataFrame(rows, columns=columns)
    run = record(table, [])
    run["metrics"]["phone_acc"]["scale"]["better"] = better
    return View(Results(table, run, {}, replicates), [])


SKILLS = {"a": [50, 70, 70, 67], "b": [70, 60], "[c]": [30, 28]}


def test_layers_whose_intervals_overlap_are_told_apart_and_equal_ones_are_not():
    view = view_of(SKILLS)
    ranking = Ranking(view, "phone_acc")
    assert {ranking.best, *ranking.tied} == {("a", 1), ("a", 2), ("b", 0)}
    assert ("a", 3) in ranking.beaten and ranking.comparisons == 28
    assert view.points["a", "phone_acc"][3].high > view.points["a", "phone_acc"][2].value
    assert [set(tier) for tier in ranking.tiers()] == [{"a", "b"}, {"[c]"}]
    text = next(highlights(view))
    assert f"cannot be told from {where(ranking.tied)}, but can from the rest" in text
    assert "better than chance at a layers 1–3; b layers 0–1, and worse than chance at [c]" in text


def test_where_lower_is_better_everything_is_reversed():
    view = view_of(SKILLS, "lower")
    ranking = Ranking(view, "phone_acc")
    assert ranking.best == ("[c]", 1) and not ranking.tied
    assert ranking.tiers() == [["[c]"], ["a"], ["b"]]
    text = next(highlights(view))
    assert "is lowest at [c] layer 1" in text and "better than chance at [c] layers 0–1" in text


def test_a_layer_without_replicates_is_neither_tied_nor_beaten(capsys):
    view = view_of({"a": [70, 50], "b": [30]})
    del view.results.replicates["b", 0, "phone_acc"]
    text = next(highlights(view))
    assert "could not be paired with b layer 0" in text and "No part of that order" in text
    print_summary(view)
    printed = capsys.readouterr().out
    assert "1 not tested" in printed and "fewer than 8 speakers" in printed
    print_summary(view_of(SKILLS))
    assert "not tested" not in capsys.readouterr().out


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_closing_table_is_plain_text_outside_a_terminal(is_terminal, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120" if is_terminal else "30")
    monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)
    print_summary(view_of(SKILLS, "lower"))
    printed = capsys.readouterr().out
    assert ("\x1b" in printed) == is_terminal == (not printed.isascii())
    (row,) = (line for line in printed.splitlines() if line.startswith("phone_acc"))
    assert "[c] layer 1" in row and "[c] > a > b" in row


def test_each_model_has_one_line_of_its_own_findings_which_is_its_best_layers():
    view = view_of(SKILLS, "lower")
    for upstream, layer in view.results.table[["upstream", "layer"]].values:
        place = {"upstream": upstream, "layer": layer, "metric": "phone_acc"}
        view.run["details"].append(place | {"finding": f"Pair {upstream}{layer} is hardest."})
    assert list(stated(view)) == [
        "Phone accuracy ([c] layer 1): Pair [c]1 is hardest.",
        "Phone accuracy (a layer 0): Pair a0 is hardest.",
        "Phone accuracy (b layer 1): Pair b1 is hardest. "
        "Other layers' findings (5) are under the report's table.",
    ]
