"""Every built-in passes the checks for third parties, and the checks catch broken plugins."""

import json
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import s3prl_checkpoints
import torch
import torchaudio_bundles
from label_datasets import tenths
from transformers_checkpoints import SMALL, save

import s3geom
from s3geom import testing
from s3geom.cli import label_files
from s3geom.recipe.registry import Registry
from s3geom_plugins.upstreams.cpc import models as cpc_model
from s3geom_plugins.upstreams.huggingface import models as transformer
from s3geom_plugins.upstreams.huggingface import upstreams as huggingface

DEMO = Path(__file__).parents[2] / "recipes" / "demo-corpus"
REGISTRY = Registry.discover()


def each_built_in(kind):
    names = [
        name
        for name, claims in REGISTRY.claims[kind].items()
        if claims[0].cls.__module__.startswith("s3geom_plugins.")
    ]
    return pytest.mark.parametrize(
        ("name", "cls"), [(n, REGISTRY.find(kind, n)) for n in names], ids=names
    )


def write(file, lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines))
    return file


def as_eaf(intervals):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{edge}{n}" TIME_VALUE="{time * 1000:.0f}"/>'
        for n, (start, end, _) in enumerate(intervals)
        for edge, time in (("s", start), ("e", end))
    )
    annotations = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="s{n}" '
        f'TIME_SLOT_REF2="e{n}"><ANNOTATION_VALUE>{phone}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for n, (_, _, phone) in enumerate(intervals)
    )
    body = f'<TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="phones">{annotations}</TIER>'
    return f"<ANNOTATION_DOCUMENT>{body}</ANNOTATION_DOCUMENT>"


@pytest.fixture
def utterances(tmp_path):
    return testing.dummy_utterances(tmp_path / "audio")


def test_the_built_ins_all_load():
    assert not REGISTRY.problems


def test_it_is_an_attribute_that_needs_neither_pytest_nor_torch():
    code = "import sys, s3geom; s3geom.testing; print({'pytest', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.filterwarnings("ignore")
@each_built_in("upstream")
def test_built_in_upstreams(name, cls, tmp_path, monkeypatch, utterances):
    options, own, folder = {}, (), tmp_path / "model"
    monkeypatch.setattr(huggingface, "_BASE", s3geom.Shape(4, SMALL["hidden_size"], 50))
    if issubclass(cls, huggingface.Checkpointed):
        save(folder, cls.families[0])
        options = {cls.option: str(folder)}
    elif name == "hubert_untrained":
        real = transformer.untrained
        monkeypatch.setattr(
            transformer, "untrained", lambda config, seed: real(config | SMALL, seed)
        )
    elif name == "cpc_big":  # the same network as cpc_untrained, which gets the long audio
        config = {"hiddenEncoder": 512, "hiddenGar": 512, "nLevelsGRU": 4, "arMode": "LSTM"}
        content = {"config": config, "weights": cpc_model.untrained(1).state_dict()}
        options = {"checkpoint": s3prl_checkpoints.saved(tmp_path, content)}
        own = [
            replace(u, end=end, duration=end)
            for u, end in zip(utterances, (0.2, 0.5), strict=False)
        ]
    elif name == "torchaudio":
        torchaudio_bundles.shrink("HUBERT_BASE", monkeypatch)
        options = {"name": "HUBERT_BASE", "untrained": True}
    elif name == "s3prl":
        file = s3prl_checkpoints.saved(tmp_path, s3prl_checkpoints.checkpoint("hubert"))
        options = {"name": "hubert_local", "checkpoint": file}
    elif name == "module":
        options = {"model": lambda: torch.nn.Conv1d(1, 4, 400, 320), "outputs": ""}
    elif name == "features":
        options, own = {"root": tmp_path, "frame_rate": 50}, utterances[:2]
        for seed, u in enumerate(own):
            np.save(tmp_path / f"{u.id}.npy", np.random.default_rng(seed).normal(size=(2, 64, 3)))
    testing.check_upstream(cls(**options), own, context=s3geom.Context(offline=True))


@each_built_in("metric")
def test_built_in_metrics(name, cls):
    values = {"label": "phone", "of": "phone", "wrt": "speaker", "split": "across_speaker"}
    values |= {"collapse": "speaker", "directions": 1}
    values |= {"of": "AA", "wrt": "S"} if name == "frame_crv" else {}
    required = [key for key, field in cls.model_fields.items() if field.is_required()]
    extra = {
        "regression": {"label": "pitch"},
        "pwcca": {"label": "phone"},
        "abx": {"label": "phone", "speaker": "across", "context": "any", "span": "phone"},
        "word_discrimination": {"min_seconds": 0, "min_letters": 0},
    }
    options = {key: values[key] for key in required if key in values} | extra.get(name, {})
    testing.check_metric(cls(**options))


@each_built_in("label source")
def test_built_in_label_sources(name, cls, tmp_path, utterances):
    phones = {u.id: testing.dummy_phones(u) for u in utterances}
    path = tmp_path / "labels"
    options = {"path": path}
    if name == "metadata":
        options = {"field": "sex"}
    elif name == "align":
        folder = REGISTRY.find("corpus", "folder")
        corpus = folder(root=DEMO, include={"speaker": "flite-slt"}, max_per_speaker=2)
        options, utterances = {}, testing.check_corpus(corpus)
    elif name == "derived":
        options = {"label": "phone", "feature": "manner"}
    elif name == "acoustic":
        options, utterances = {"measure": "f1"}, utterances[:2]
    elif name == "textgrid":
        label_files.write_textgrids(path, utterances, {"phones": phones})
    elif name == "ctm":
        label_files.write_ctm(path, phones)
    elif name == "table":
        rows = [f"{u} {start} 0.1 {phone}" for u in phones for start, _, phone in phones[u]]
        write(path, ["utt_id start_time phone_dur phone", *rows])
    elif name == "elan":
        for u, intervals in phones.items():
            write(path / f"{u}.eaf", [as_eaf(intervals)])
    else:
        suffix, header, line = {
            "htk": ("lab", [], lambda a, b, x: f"{a * 1e7:.0f} {b * 1e7:.0f} {x}"),
            "timit": ("PHN", [], lambda a, b, x: f"{a * 16e3:.0f} {b * 16e3:.0f} {x}"),
            "festival": ("lab", ["#"], lambda a, b, x: f"{b} 121 {x}"),
            "buckeye": ("phones", ["#"], lambda a, b, x: f"{b} 121 {x}"),
            "audacity": ("txt", [], lambda a, b, x: f"{a:f}\t{b:f}\t{x}"),
            "mfa": ("csv", ["Begin,End,Label,Type"], lambda a, b, x: f"{a},{b},{x},phones"),
        }[name]
        for u, intervals in phones.items():
            lines = [line(a, b, x.lower().replace("spn", "q")) for a, b, x in intervals]
            write(path / f"{u}.{suffix}", header + lines)
    labels = {"phone": tenths("AA T")} if name == "derived" else {}
    context = s3geom.Context(cores=1)
    testing.check_label_source(cls(**options), utterances, labels=labels, context=context)


@each_built_in("corpus")
def test_built_in_corpora(name, cls, tmp_path, utterances, request):
    root = tmp_path / "corpus"
    options = {"root": root}
    if name == "folder":
        options = {"root": tmp_path / "audio"}
    elif name == "manifest":
        rows = [f"{u.path},{u.speaker}" for u in utterances]
        options = {"path": write(root / "list.csv", ["path,speaker", *rows])}
    elif name == "kaldi":
        write(root / "wav.scp", [f"{u.id} {u.path}" for u in utterances])
        write(root / "utt2spk", [f"{u.id} {u.speaker}" for u in utterances])
    elif name == "lhotse":
        lhotse = request.getfixturevalue("lhotse")
        cuts = [lhotse.Recording.from_file(u.path).to_cut().to_dict() for u in utterances]
        options = {"cuts": write(root / "cuts.jsonl", map(json.dumps, cuts))}
    else:
        layout = {
            "librispeech": "dev-clean/1/2/1-2-{}.flac",
            "timit": "TRAIN/DR1/FABC0/SX{}.WAV",
            "vctk": "wav48_silence_trimmed/p225/p225_{:03d}_mic1.flac",
            "cmu_arctic": "cmu_us_bdl_arctic/wav/arctic_a{:04d}.wav",
            "l2_arctic": "ABA/wav/arctic_a{:04d}.wav",
        }
        if name == "vctk":
            write(root / "speaker-info.txt", ["ID AGE GENDER ACCENTS", "p225 23 F English"])
        for number, u in enumerate(utterances):
            file = root / layout[name].format(number)
            file.parent.mkdir(parents=True, exist_ok=True)
            u.path.rename(file)
    assert len(testing.check_corpus(cls(**options), context=s3geom.Context(offline=True))) == 16


def windows(waveform):
    return waveform.unfold(0, 400, 320)[:, :4]


def padded(waveforms):
    batch = torch.nn.utils.rnn.pad_sequence(list(waveforms), batch_first=True)
    return [[windows(x) - row.abs().mean()] for x, row in zip(waveforms, batch, strict=True)]


class Faulty(s3geom.Upstream):
    fault: str = ""
    _lock: object = None

    def fetch(self, context):
        self._lock = threading.Lock() if self.fault == "lock" else None
        odd = {"no weights": None, "no file": s3geom.Weights([Path("absent")])}
        return odd.get(self.fault, s3geom.Weights())

    def shape(self):
        odd = {"layers": (2, 4, 50), "width": (1, 5, 50), "rate": (1, 4, 100)}
        return None if "hop" in self.fault else s3geom.Shape(*odd.get(self.fault, (1, 4, 50)))

    def load(self, device):
        weight, state, buffer = torch.rand(4), torch.zeros(1), torch.zeros(2000, 4)

        def plain(x):
            return [windows(x) - x.abs().mean()]

        encode = {
            "cuts": lambda x: plain(x[:480000]),
            "pads": lambda x: plain(torch.cat([x, torch.zeros(16000)])),
            "batch axis": lambda x: [windows(x)[None]],
            "dropout": lambda x: [torch.nn.functional.dropout(windows(x))],
            "state": lambda x: [windows(x) + state.add_(x.std())],
            "buffer": lambda x: [buffer[: len(windows(x))].add_(windows(x))],
            "unseeded": lambda x: [windows(x) * weight],
            "silence": lambda x: [windows(x).abs().sum(1, keepdim=True).log().expand(-1, 4)],
            "short": lambda x: plain(x + 0 * x[2000]),
            "ragged": lambda x: plain(x) * (1 + (len(x) > 20000)),
        }.get(self.fault, plain)
        batch = {
            "neighbours": padded,
            "other batch": lambda xs: [[windows(x)] for x in xs],
            "batch cuts": lambda xs: [plain(x[:480000]) for x in xs],
            "": lambda xs: [plain(x) for x in xs],
        }.get(self.fault)
        hop = {"hop": 160, "near hop": 322}.get(self.fault, 320)
        lookup = print if self.fault == "lookup" else None
        return s3geom.Encoder(encode, hop=hop, first_centre=199.5, batch=batch, lookup=lookup)


@pytest.mark.parametrize(
    ("fault", "message"),
    {
        "hop": "declared hop is wrong",
        "near hop": "31.0 s gave 1549 frames",
        "cuts": "31.0 s gave 1499 frames",
        "batch cuts": "31.0 s gave 1499 frames",
        "pads": "pads or cuts",
        "batch axis": r"one \(frames, width\) tensor per layer",
        "dropout": r"Call .eval\(\)",
        "state": "keep no state",
        "buffer": "keep no state",
        "unseeded": "second load.*Seed",
        "silence": "Layer 0 of silence holds NaN",
        "short": "noise of 0.1 s failed: IndexError",
        "ragged": "other layers or widths",
        "neighbours": r"batch\(\) of 4",
        "other batch": r"batch\(\) of 1",
        "layers": "says 2 layers",
        "width": "5 wide",
        "rate": "at 100 Hz",
        "lock": "Pickling",
        "no weights": "Return an s3geom.Weights",
        "no file": "absent, which does not exist",
        "lookup": "Pass utterances",
    }.items(),
)
def test_broken_upstreams(fault, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_upstream(Faulty(fault=fault))


def test_a_sound_upstream_passes_but_not_its_class_or_a_layer_that_it_lacks():
    testing.check_upstream(Faulty())
    with pytest.raises(AssertionError, match="Pass your class called"):
        testing.check_upstream(Faulty)
    with pytest.raises(AssertionError, match="no layer 3"):
        testing.check_upstream(Faulty(layers=[3]))


def test_absent_weights_are_not_a_failed_check():
    absent = huggingface.HuggingFace(model="nobody/nothing")
    with pytest.raises(s3geom.UnavailableError):
        testing.check_upstream(absent, context=s3geom.Context(offline=True))


class Formula(s3geom.Metric):
    formula: object
    label: str = "phone"

    def compute(self, layer):
        return self.formula(layer)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda layer: len(layer.frames), r"Needs\(frames=True\)"),
        (lambda layer: layer.other(0).width, r"Needs\(siblings=True\)"),
        (lambda layer: layer.mean(), "must return a float"),
        (lambda layer: np.nan, "no finite value"),
        (lambda layer: np.random.default_rng().random(), "Seed random choices"),
        (lambda layer: s3geom.Result(1, low=0), "both ends"),
        (lambda layer: s3geom.Result(1, low=2, high=0), "lower first"),
        (lambda layer: s3geom.Result(1, arrays={"a": [None]}), "numbers or strings"),
        (lambda layer: np.linalg.inv(layer.covariance())[0, 0], "all the same: LinAlgError"),
    ],
)
def test_broken_metrics(formula, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_metric(Formula(formula=formula))


def test_a_label_that_the_dummy_lacks():
    with pytest.raises(AssertionError, match="Did you mean 'phone'"):
        testing.check_metric(Formula(formula=id, label="phones"))


def test_a_dummy_layer_holds_its_phones_and_other_upstreams(tmp_path):
    layer = testing.dummy_layer(tmp_path, 0, ["other"])
    assert layer.classes("phone") == ["AA", "IY", "M", "S", "T"]
    assert layer.centroids("phone")[:, 2:].argmax(1).tolist() == [0, 2, 8, 5, 11]
    np.testing.assert_array_equal(layer.other(0, "other").mean(), layer.mean())


class Rule(s3geom.LabelSource):
    rule: object

    def read(self, utterances, context):
        return self.rule(utterances)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda us: ["a" for u in us], "Return a dict"),
        (lambda us: {u.path.name: "a" for u in us}, "has nothing for it"),
        (lambda us: {u.id: [7] for u in us}, "must give a string"),
        (lambda us: {u.id: 7 for u in us}, "numeric: true"),
        (lambda us: {u.id: [(0, 1300, "a")] for u in us}, "time unit"),
        (lambda us: {u.id: [(0, 1, "a"), (0.5, 1.3, "b")] for u in us}, "overlapping"),
        (lambda us: {u.id: [(0, 1, "a")] if u.id < "s1" else "a" for u in us}, "same kind"),
        (lambda us: {u.id: str(i) for i, u in enumerate(us)}, "in another order"),
        (lambda us: {u.id: str(len(us)) for u in us}, "alone"),
    ],
)
def test_broken_label_sources(utterances, rule, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_label_source(Rule(rule=rule), utterances)


class Listing(s3geom.Corpus):
    listing: object

    def utterances(self, context):
        return self.listing()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda u: {"id": "same"}, "duplicate utterance ids"),
        (lambda u: {"id": str(np.random.default_rng().random())}, "another list"),
        (lambda u: {"speaker": 7}, "speaker of 's0-0' is 7"),
        (lambda u: {"metadata": {"age": 30}}, "age of 's0-0' is 30"),
        (lambda u: {"path": Path(u.path.name)}, "absolute"),
        (lambda u: {"path": u.path.with_suffix(".flac")}, "bad audio"),
        (lambda u: {"end": 0.01}, "too short"),
    ],
)
def test_broken_corpora(utterances, change, message):
    corpus = Listing(listing=lambda: [replace(u, **change(u)) for u in utterances])
    with pytest.raises(AssertionError, match=message):
        testing.check_corpus(corpus)
