"""The `module` upstream: frame times by experiment, live models, and models from files."""

import copy
import random

import numpy as np
import pytest
import torch
import toy
import yaml
from torch import nn

import s3geom
from s3geom_plugins.upstreams.module.upstream import Module

CPU = torch.device("cpu")


class Do(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Net(nn.Module):
    def __init__(self, front, *blocks):
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.front = nn.Sequential(*front)

    def forward(self, x):
        x = self.front(x[:, None])
        for block in self.blocks:
            x = block(x)
            x = x[0] if isinstance(x, tuple) else x
        return x


def conv(kernel=400, stride=320):
    return nn.Conv1d(1, 8, kernel, stride)


def swap():
    return Do(lambda x: x.transpose(1, 2))


def attention(width=8, batch_first=True):
    return nn.TransformerEncoderLayer(width, 2, 8, batch_first=batch_first)


def standardised_spectrum(x):
    frames = torch.fft.rfft(x[:, 0].unfold(1, 400, 160)).abs()[..., :8]
    return (frames - frames.mean(1, keepdim=True)) / frames.std(1, keepdim=True)


def in_pairs(x):
    return x[:, : x.shape[1] // 2 * 2].reshape(1, -1, 16)


def encoder_of(model, **options):
    return Module(**{"model": model, "outputs": "blocks.*", **options}).load(CPU)


@pytest.fixture(autouse=True)
def same_weights():
    with s3geom.seeded(0):
        yield


@pytest.mark.parametrize("seed", range(10))
def test_random_convolutions_have_the_times_of_the_formula(seed):
    rng = np.random.default_rng(seed)
    blocks, hops, centres = [], [10], [9.5]
    for stride in rng.integers(2, 5, 3).tolist():
        kernel = int(rng.integers(stride, 3 * stride))
        left, right = rng.integers(0, kernel, 2).tolist()
        pad = nn.ConstantPad1d((left, right), 0)
        norm = nn.GroupNorm(1, 8) if rng.random() < 0.5 else nn.BatchNorm1d(8)
        blocks.append(nn.Sequential(pad, nn.Conv1d(8, 8, kernel, stride), norm, nn.ReLU()))
        centres.append(centres[-1] + hops[-1] * ((kernel - 1) / 2 - left))
        hops.append(hops[-1] * stride)
    encoder = encoder_of(Net([conv(20, 10)], *blocks))
    assert (encoder.hop, encoder.first_centre) == (hops[1:], centres[1:])


@pytest.mark.parametrize(
    ("make", "hops", "centres"),
    [
        (lambda: Net([conv(), swap()], attention()), [320], [199.5]),
        (
            lambda: Net([conv(), Do(lambda x: x.permute(2, 0, 1))], attention(batch_first=False)),
            [320],
            [199.5],
        ),
        (lambda: Net([conv(), swap()], nn.LSTM(8, 49, batch_first=True)), [320], [199.5]),
        (lambda: Net([conv(), swap()], nn.LazyLinear(4)), [320], [199.5]),
        (lambda: Net([Do(standardised_spectrum)], attention()), [160], [199.5]),
        (
            lambda: Net([conv(400, 160), swap()], attention(), Do(in_pairs), attention(16)),
            [160, 320, 320],
            [199.5, 279.5, 279.5],
        ),
    ],
)
def test_time_is_found_on_any_axis_and_behind_attention(make, hops, centres):
    encoder = encoder_of(make())
    assert (encoder.hop, encoder.first_centre) == (hops, centres)
    assert [len(x) for x in encoder.encode(torch.randn(16400))] == [
        (16400 - 2 * centre - 1) // hop + 1 for hop, centre in zip(hops, centres, strict=True)
    ]


def test_layers_are_the_outputs_in_running_order_before_any_step_in_place():
    model = Net([conv()], nn.ReLU(inplace=True), nn.Conv1d(8, 3, 1))
    waveform = torch.randn(4000)
    first = model.front(waveform[None, None]).detach()
    expected = [first, first.relu(), model(waveform[None])]
    layers = encoder_of(model, outputs=["blocks.*", "front"]).encode(waveform)
    for layer, tensor in zip(layers, expected, strict=True):
        assert torch.equal(layer, tensor[0].T)


def test_the_pass_stops_after_the_last_layer_asked_for():
    calls = []
    model = Net([conv()], nn.ReLU(), nn.Tanh(), Do(lambda x: calls.append(1) or x.mean(2)))
    encoder = encoder_of(model, layers=[1])
    calls.clear()
    assert [x.shape[1] for x in encoder.encode(torch.randn(4000))] == [0, 8]
    assert not calls


def to_three_seconds(x):
    return nn.functional.pad(x, (0, 48000 - x.shape[-1]))


@pytest.mark.parametrize(
    ("front", "block", "message", "remedy", "frames"),
    [
        (
            Do(to_three_seconds),
            nn.ReLU(),
            "give `time_axis`, `hop` and `first_centre`",
            {"time_axis": 2, "hop": 320, "first_centre": 199.5},
            50,
        ),
        (
            nn.Identity(),
            nn.Upsample(scale_factor=2),
            "Give `hop` and `first_centre`",
            {"hop": 160, "first_centre": 119.5},
            98,
        ),
        (
            nn.Identity(),
            Do(lambda x: x.cumsum(2)[..., 1:] * x.flip(2).cumsum(2).flip(2)[..., 1:]),
            "Give `first_centre`",
            {"first_centre": 519.5},
            48,
        ),
        (nn.Identity(), Do(lambda x: x.mT @ x), "no one time axis.*`outputs`", None, 0),
        (nn.Identity(), Do(lambda x: nn.functional.dropout(x)), "random frames", None, 0),
    ],
)
def test_what_cannot_be_settled_names_the_option(front, block, message, remedy, frames):
    model = Net([front, conv()], block)
    with pytest.raises(s3geom.InputError, match=message):
        encoder_of(model)
    if remedy:
        assert encoder_of(model, **remedy).encode(torch.randn(16000))[0].shape == (frames, 8)


@pytest.mark.parametrize(
    ("rate", "stride"), [(24000, 320), (22050, 256), (22050, 128), (22050, 32)]
)
def test_a_hop_with_a_fraction_is_not_rounded(rate, stride):
    resample = Do(lambda x: nn.functional.interpolate(x, -(-x.shape[2] * rate // 16000)))
    with pytest.raises(s3geom.InputError, match="Give `hop` and `first_centre`"):
        encoder_of(Net([resample, conv(stride, stride)], nn.ReLU()))


def test_branches_with_as_many_frames_each_have_their_own_times():
    class Branches(nn.Module):
        def __init__(self):
            super().__init__()
            causal = nn.Sequential(nn.ConstantPad1d((320, 0), 0), conv(640, 320))
            self.blocks = nn.ModuleList([conv(320, 320), causal])

        def forward(self, x):
            return sum(block(x[:, None]) for block in self.blocks)

    assert encoder_of(Branches()).first_centre == [159.5, -0.5]


def test_a_model_that_takes_other_input_is_told_what_it_was_given(toy_root):
    about = measured(toy_root, model=nn.Sequential(nn.Linear(80, 8)), outputs="0").run["upstreams"]
    assert "called on a waveform of shape (1, " in about["mine"]["message"]


def test_wrong_outputs_are_named():
    with pytest.raises(ValueError, match=r"Did you mean 'blocks\.0'"):
        encoder_of(Net([conv()], nn.ReLU()), outputs="block.0")
    with pytest.raises(s3geom.InputError, match=r"write 'blocks\.\*'"):
        encoder_of(Net([conv()], nn.ReLU()), outputs="blocks")


class Remembers(nn.Module):
    """It keeps its last input, which is part of a graph, its calls in a buffer, and a loss."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.losses = []

    def forward(self, x):
        self.losses.append(x.mean())
        self.last = x
        self.calls += 1
        return x + 0 * (random.random() + np.random.rand() + torch.rand(()))


def trainable():
    blocks = nn.BatchNorm1d(8), nn.Dropout(), Remembers(), nn.Conv1d(8, 6, 3, 2)
    return Net([conv(320, 160)], *blocks)


def measured(root, **options):
    upstreams = {"mine": {"use": "module", "outputs": "blocks.[03]", **options}}
    return toy.run(root, toy.recipe(root, upstreams=upstreams, metrics={"isoscore": {}}))


def test_measuring_between_steps_changes_nothing_of_the_training(toy_root):
    def train(measuring):
        values = []
        with s3geom.seeded(1):
            model = trainable()
            model.front.eval()
            optimiser = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(2):
                loss = model(torch.randn(2, 3000)).square().mean()
                if measuring:  # with gradients held, and a graph that is yet to be used
                    values.append(measured(toy_root, model=model).table.value.tolist())
                (loss + sum(model.blocks[2].losses) / len(model.blocks[2].losses)).backward()
                model.blocks[2].losses.clear()
                optimiser.step()
            state = [*model.state_dict().values(), *(x.grad for x in model.parameters())]
            modes = [(each.training, len(each._forward_hooks)) for each in model.modules()]
            draws = random.random(), np.random.rand(), torch.rand(()).item()
        return values, ([x.tolist() for x in state], modes, draws)

    values, after = train(measuring=True)
    assert after == train(measuring=False)[1]
    assert len(values[0]) == 2 and values[0] != values[1]


def test_a_live_model_is_keyed_by_its_weights_and_buffers(toy_root):
    def key(model):
        return measured(toy_root, model=model).run["upstreams"]["mine"]["cache_key"]

    model = trainable()
    nn.utils.parametrizations.weight_norm(model.blocks[3])  # as in wav2vec 2.0
    first = key(model)
    assert key(nn.DataParallel(copy.deepcopy(model))) == first
    model.blocks[0].running_var[0] = 2
    assert key(model) != first


SOURCE = """
from torch import nn
from my_sizes import HOP

def build(width=8):
    return nn.Sequential(nn.Conv1d(1, width, 320, HOP), nn.Tanh())
"""


def test_a_model_from_a_file_with_a_sweep_of_checkpoints(toy_root):
    (toy_root / "my_model.py").write_text(SOURCE)
    (toy_root / "my_sizes.py").write_text("HOP = 160")
    models = {step: nn.Sequential(nn.Conv1d(1, 5, 320, 160), nn.Tanh()) for step in (1, 2)}
    for step, model in models.items():
        state = {f"module.{name}": x for name, x in model.state_dict().items()}
        torch.save({"step": step, "state_dict": state}, toy_root / f"step{step}.pt")
    entry = {"use": "module", "model": "my_model.py:build", "outputs": "*"}
    entry |= {"arguments": {"width": 5}, "checkpoint": "step*.pt"}
    recipe = toy.recipe(toy_root, upstreams={"mine": entry}, metrics={"isoscore": {}})
    (toy_root / "recipe.yaml").write_text(yaml.safe_dump(recipe))

    def values(only):
        return toy.run(toy_root, toy_root / "recipe.yaml", only=only).table.value.tolist()

    live = measured(toy_root, model=models[2], outputs="*").table.value.tolist()
    assert values("mine@1") != values("mine@2") == live
    (toy_root / "my_sizes.py").write_text("HOP = 320")
    assert values("mine@2") != live


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("my_model.py", "as in my_model.py:build"),
        ("other.py:build", "other.py does not exist"),
        ("my_model.py:biuld", "Did you mean 'build'"),
        ("broken.py:build", r"ZeroDivisionError.*broken\.py, line 1"),
        ("no_such_package:build", "No module named"),
    ],
)
def test_a_model_that_cannot_be_found(tmp_path, monkeypatch, model, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_model.py").write_text("def build(): ...")
    (tmp_path / "broken.py").write_text("1 / 0")
    with pytest.raises(ValueError, match=message):
        Module(model=model, outputs="*")


def test_a_checkpoint_must_hold_the_whole_model_once(tmp_path):
    def build():
        return Net([conv()], nn.Conv1d(8, 8, 1))

    def loaded(content, **options):
        torch.save(content, tmp_path / "saved.pt")
        return encoder_of(build, checkpoint=tmp_path / "saved.pt", **options).encode(waveform)[0]

    waveform, student, teacher = torch.randn(1000), build(), build()
    both = {"model": student.state_dict(), "ema": teacher.state_dict()}
    assert torch.equal(loaded(both, checkpoint_key="ema"), teacher(waveform[None])[0].T)
    for content, message in [
        (both, "`checkpoint_key` to one of: model, ema"),
        ({"other": torch.ones(1)}, "holds no weight of this model"),
        (dict(list(student.state_dict().items())[1:]), "Missing key"),
        (student.state_dict() | {"blocks.1.bias": torch.ones(1)}, "Unexpected key"),
        (student, "holds Python objects"),
    ]:
        with pytest.raises(s3geom.InputError, match=message):
            loaded(content)
