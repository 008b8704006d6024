import math
import random
import unicodedata
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import s3geom
from s3geom import Interval, Missing
from s3geom.contract.track import UNKNOWN
from s3geom.data.annotations import build_track, find_problem, find_problems


class Given(s3geom.LabelSource):
    def read(self, utterances, context):
        return {}


def utterance(name="u", duration=1.0):
    return s3geom.Utterance(name, Path(f"{name}.wav"), "s", duration=duration)


def names_at(track, index, seconds):
    codes = track.at(np.full(len(seconds), index), np.array(seconds))
    return [None if code == UNKNOWN else track.classes[code] for code in codes]


def classes_of(symbols, **options):
    symbols = symbols.split() if isinstance(symbols, str) else symbols
    intervals = [Interval(i, i + 1, symbol) for i, symbol in enumerate(symbols)]
    track = build_track(Given(**options), [utterance(duration=len(symbols))], {"u": intervals})
    return " ".join(name or "?" for name in names_at(track, 0, np.arange(len(symbols)) + 0.5))


@pytest.mark.parametrize(
    ("symbols", "options", "expected"),
    [
        ("sil SP Pau SILB sile H# epi <SIL> a", {}, "SIL " * 8 + "a"),
        ("[SIL] !SIL <eps> {sp} <p:> </s> a", {}, "SIL " * 6 + "a"),
        ("NSN oov <OOV> +spn+ [noise] {LG} a", {}, "? " * 6 + "a"),
        ("s [s] ! * silence noise eps", {}, "s [s] ! * silence noise eps"),
        ("NSN a", {"silence": ["nsn"]}, "SIL a"),
        ("AH0 IY1 Z,S,s sil,AH1,a D,sil,d R,R*,s T,err,s", {}, "AH IY S AH SIL R ?"),
        (["AH0", "DH, D, S"], {}, "AH D"),
        ("Z,S,s S", {"map": {"Z,S,s": "Z", "S": "S"}}, "Z S"),
        (["", " ", " a "], {}, "SIL SIL a"),
        ("spn SPN <UNK> a", {}, "? ? ? a"),
        ("sp # spn NSN", {"silence": ["#"], "unknown": ["nsn"]}, "sp SIL spn ?"),
        ("AH0 AH1 AO2 ER0 T sil", {}, "AH AH AO ER T SIL"),
        ("ah0 ah1 ao2 t", {}, "ah ah ao t"),
        ("AH0 AA1 B D T NOISE2", {}, "AH AA B D T NOISE2"),
        ("AH0 AH1", {"strip_stress": False}, "AH0 AH1"),
        ("ao1 ao2 er2 b ch sh", {}, "ao1 ao2 er2 b ch sh"),
        ("AO1 AO3 ER2 B CH SH", {}, "AO1 AO3 ER2 B CH SH"),
        ("AO1 ER2 A1 ANG2 X", {}, "AO1 ER2 A1 ANG2 X"),
        ("aa1 aa2 b d g", {}, "aa1 aa2 b d g"),
        ("ao1 ao3 ma4 2", {"strip_stress": True}, "ao ao ma 2"),
        ("e E s S 1 2 9 a_B a_H", {}, "e E s S 1 2 9 a_B a_H"),
        ("a_B e_B a", {}, "a_B e_B a"),
        ("SIL SIL_S SPN_S AH0_B AH1_I T_E AY1_S", {}, "SIL SIL ? AH AH T AY"),
        ("ao1_B ao2_E", {}, "ao1 ao2"),
        ("a_B a_E", {"strip_positions": False}, "a_B a_E"),
        ("a_B b c", {"strip_positions": True}, "a b c"),
        (["é", unicodedata.normalize("NFD", "é"), "tʰ", "th"], {}, "é é tʰ th"),
        ("AH0 AH1 T sp spn", {"map": {"AH": "V", "AH0": "schwa", "T": "C"}}, "schwa V C SIL ?"),
        ("a q k sil", {"map": {"a": "V", "q": "spn", "k": "sil", "sil": "gap"}}, "V ? SIL SIL"),
    ],
)
def test_symbols_become_classes(symbols, options, expected):
    assert classes_of(symbols, **options) == expected


def test_an_unmapped_symbol_is_refused():
    with pytest.raises(s3geom.InputError, match="no class for 'IY', 'K'"):
        classes_of("AH0 IY1 K", map={"AH": "vowel"})


def test_whole_utterance_classes_are_never_silence_or_stripped():
    names = ["sp", "NA", "SIL", "spn", "AH0", "AH1", "007", "a_B"]
    track = build_track(Given(), [utterance(name) for name in names], {n: n for n in names})
    assert not track.timed
    assert [track.classes[code] for code in track.codes] == names
    assert track.is_speech(track.codes).all()


def test_whole_utterance_classes_can_be_mapped():
    source = Given(map={"F": "female", "f": "female"})
    track = build_track(source, [utterance("a"), utterance("b")], {"a": "F", "b": "f"})
    assert (track.classes, track.codes.tolist()) == (("female",), [0, 0])


@pytest.mark.parametrize(
    ("annotation", "phrase"),
    [
        (None, "no label"),
        (Missing("no transcript: none"), "no transcript"),
        (" ", "empty label"),
        ([], "empty label"),
        ([(0.5, 0.5, "a")], "empty label"),
        ([(0, math.nan, "a")], "times that are not finite"),
        ([(0, math.inf, "a")], "times that are not finite"),
        ([(0.5, 0.2, "a"), (0.5, 1, "b")], "negative interval"),
        ([(-0.5, 1, "a")], "negative interval"),
        ([(0, 0.6, "a"), (0.5, 1, "b")], "overlapping intervals"),
        ([(0.4, 0.5, "b"), (0, 1, "a")], "overlapping intervals"),
        ([(0, 1, "a"), (0, 1, "a")], "overlapping intervals"),
        ([(0, 1000, "a")], "labels overrun the audio"),
        ([(0, 2, "a")], "labels overrun the audio"),
        ([(0, 0.01, "a")], "labels cover little of the audio"),
    ],
)
def test_problems_start_with_a_fixed_phrase(annotation, phrase):
    assert find_problem(utterance(), annotation).startswith(f"{phrase}: ")


def test_rounding_and_padding_are_not_problems():
    intervals = [(0, 0.31, "a"), (0.3, 0.3, "sp"), (0.3, 0.5999, "b"), (0.6, 1.02, "c")]
    assert find_problem(utterance(), intervals) is None
    track = build_track(Given(), [utterance()], {"u": intervals})
    assert (track.classes, track.silence) == (("a", "b", "c"), None)
    assert track.starts.tolist() == [0, 3_000_000, 6_000_000]


def test_a_plugin_that_breaks_the_contract_gets_a_message():
    with pytest.raises(s3geom.InputError, match="must give a string"):
        find_problem(utterance(), [7])
    with pytest.raises(s3geom.InputError, match="same kind"):
        build_track(Given(), [utterance("a"), utterance("b")], {"a": "x", "b": [(0, 1, "x")]})


@pytest.mark.parametrize("seed", range(10))
def test_tracks_match_a_linear_search_and_are_canonical(seed):
    rng = random.Random(seed)
    meaning = {"a": "a", "b": "b", "c": "c", "sil": "SIL", "sp": "SIL", "spn": None}
    utterances = [utterance(f"u{i}", 2.0) for i in range(6)]
    plain, rewritten = {}, {}
    for u in utterances:
        edges = sorted(rng.sample(range(201), 20))
        rows = [(a, b, rng.choice(list(meaning))) for a, b in pairwise(edges)]
        rows = rng.sample(rows, 14)
        plain[u.id] = [Interval(a / 100, b / 100, label) for a, b, label in sorted(rows)]
        # The same, but unsorted, with sums for ends, and with silence implicit or in halves.
        rewritten[u.id] = [
            Interval(a / 100, a / 100 + (b - a) / 100, label)
            for a, b, label in rows
            if label not in ("sp", "sil")
        ] + [
            Interval(start, start + (b - a) / 200, label)
            for a, b, label in rows
            for start in (a / 100, (a + b) / 200)
            if label == "sil"
        ]
    track = build_track(Given(), utterances, plain)
    times = np.arange(200) / 100
    for index, u in enumerate(utterances):
        expected = [
            next((meaning[x] for a, b, x in plain[u.id] if a <= time < b), "SIL") for time in times
        ]
        assert names_at(track, index, times) == expected
        assert names_at(track.part(index, index + 1), 0, times) == expected
    assert s3geom.digest(build_track(Given(), utterances, rewritten)) == s3geom.digest(track)


def test_equal_neighbours_stay_two_tokens_and_silences_are_joined():
    labels = ["sil", "sp", "a", "a", "spn", "<unk>", "b"]
    intervals = [Interval(i / 10, (i + 1) / 10, label) for i, label in enumerate(labels)]
    track = build_track(Given(), [utterance("u", 0.7)], {"u": intervals})
    steps = track.steps_at(np.zeros(7, int), np.arange(7) / 10 + 0.05)
    assert steps.tolist() == [0, 0, 1, 2, 3, 3, 4]


def test_utterances_in_batches_get_the_problems_and_steps_that_each_has_alone(monkeypatch):
    monkeypatch.setattr("s3geom.data.intervals._BATCH", 7)
    rng = random.Random(0)
    utterances = [utterance(f"u{i}", rng.choice([0.5, 1.0])) for i in range(100)]
    lists = {}
    for u in utterances:
        edges = sorted(rng.sample(range(60), rng.choice([0, 2, 6, 6])))
        shifts = [0, 0, 0, 0, 0, 0, 0, -0.001, 0.005, -0.05, 0.05, np.nan]
        lists[u.id] = [
            Interval(a / 100, b / 100 + rng.choice(shifts), rng.choice("abc"))
            for a, b in pairwise(edges)
        ][:: rng.choice([1, 1, 1, -1])]
    columns = {
        name: s3geom.IntervalColumns(*([row[i] for row in rows] for i in range(3)))
        for name, rows in lists.items()
    }
    alone = {u.id: find_problem(u, lists[u.id]) for u in utterances}
    problems = find_problems(utterances, columns)
    assert problems == {name: problem for name, problem in alone.items() if problem}
    assert len({problem.partition(":")[0] for problem in problems.values()}) >= 5
    sound = [u for u in utterances if u.id not in problems]
    assert len(sound) > 14
    track, times = build_track(Given(), sound, columns), np.arange(500) / 1000
    for index, u in enumerate(sound):
        assert names_at(track, index, times) == names_at(build_track(Given(), [u], lists), 0, times)
