"""MP3 and M4A, against FFmpeg's or libsndfile's decoding of the whole file."""

import sys

import numpy as np
import pytest
import soundfile

import s3geom
from s3geom.data.audio import decode
from s3geom_plugins.corpora.folder import Folder


def sound(rate, seconds=8):
    """A rising tone in noise that comes and goes, so that frames differ in size."""
    t = np.arange(rate * seconds) / rate
    noise = np.random.default_rng(0).normal(0, 0.05, len(t)) * (t % 1 < 0.3)
    return (0.3 * np.sin(2 * np.pi * (200 + 40 * t) * t) + noise).astype(np.float32)


def read(path, **options):
    return decode(s3geom.Utterance("u", path, "s", **options))[0]


def assert_pieces_are_slices(path, whole, rate, tolerance):
    for first in [*np.random.default_rng(1).integers(0, len(whole) - 999, 8), len(whole) - 999]:
        piece = read(path, start=first / rate, end=(first + 999) / rate)
        np.testing.assert_allclose(piece, whole[first : first + 999], atol=tolerance)


@pytest.mark.parametrize(
    ("mode", "rate", "channels"),
    [("CONSTANT", 8000, 1), ("VARIABLE", 22050, 2), ("VARIABLE", 44100, 1), ("CONSTANT", 32000, 2)],
)
def test_mp3_pieces_are_slices_and_print_nothing(tmp_path, capfd, mode, rate, channels):
    path = tmp_path / "a.mp3"
    samples = np.tile(sound(rate)[:, None], channels)
    soundfile.write(path, samples, rate, bitrate_mode=mode, compression_level=0.8)
    with soundfile.SoundFile(path) as file:
        whole = file.read(dtype="float32", always_2d=True).mean(1)
    path.write_bytes(path.read_bytes() + b"APETAGEX" + bytes(9000))
    capfd.readouterr()
    np.testing.assert_allclose(read(path), whole, atol=1e-6)
    assert_pieces_are_slices(path, whole, rate, 1e-6)
    assert capfd.readouterr().err == ""


def test_the_decoder_is_given_little_more_than_the_piece(tmp_path, monkeypatch):
    path = tmp_path / "a.mp3"
    soundfile.write(path, sound(16000), 16000)
    path.write_bytes(path.read_bytes() * 100)
    sizes, original = [], soundfile.SoundFile

    def opened(stream):
        sizes.append(len(stream.getvalue()))
        return original(stream)

    monkeypatch.setattr(soundfile, "SoundFile", opened)
    assert len(read(path, start=700, end=701)) == 16000
    assert 0 < sum(sizes) < path.stat().st_size / 100


def test_joined_mp3_files_are_read_whole(tmp_path):
    path, other = tmp_path / "a.mp3", tmp_path / "b.mp3"
    soundfile.write(path, sound(16000, 2), 16000)
    soundfile.write(other, sound(8000, 2), 8000)
    content = path.read_bytes()
    path.write_bytes(content * 2)
    assert s3geom.audio_info(path) == (pytest.approx(4.1, abs=0.1), 1)
    assert np.abs(read(path, start=3.5)).max() > 0.2
    path.write_bytes(content + other.read_bytes())
    with pytest.raises(s3geom.InputError, match="several sample rates"):
        read(path)


def write_m4a(path, samples, codec="aac", **options):
    av = pytest.importorskip("av")
    with av.open(str(path), "w", format="mp4", options=options) as container:
        stream = container.add_stream(codec, rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(("codec", "error"), [("aac", 0.03), ("alac", 1e-4)])
def test_m4a_gives_the_sound_with_no_delay(tmp_path, codec, error):
    samples = sound(16000, 3)
    path = write_m4a(tmp_path / "a.m4a", samples, codec)
    whole = read(path)
    assert 0 <= len(whole) - len(samples) < 1024
    assert (whole[: len(samples)] - samples).std() < error
    assert_pieces_are_slices(path, whole, 16000, error)


def test_m4a_that_states_more_than_its_frames_hold_is_read(tmp_path):
    """Some encoders count a frame of delay, which the decoder does not give."""
    path = write_m4a(tmp_path / "a.m4a", sound(16000, 3), use_editlist="0")
    whole, content = read(path), bytearray(path.read_bytes())
    at = content.index(b"stts") + 16  # the duration of the first frames
    content[at : at + 4] = (1030).to_bytes(4)
    at = content.index(b"mdhd") + 20
    content[at : at + 4] = (len(whole) + 1024).to_bytes(4)
    path.write_bytes(content)
    np.testing.assert_array_equal(read(path)[:40000], whole[:40000])


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_truncated_m4a_is_refused(tmp_path, options):
    path = write_m4a(tmp_path / "a.m4a", sound(16000, 3), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(s3geom.InputError, match=r"a\.m4a is .*truncated"):
        read(path)


def test_m4a_in_an_unknown_encoding_is_refused(tmp_path):
    path = write_m4a(tmp_path / "a.m4a", sound(16000, 1), "alac")
    path.write_bytes(path.read_bytes().replace(b"alac", b"zzzz"))
    with pytest.raises(s3geom.InputError, match="unknown encoding"):
        read(path)


def test_m4a_without_pyav_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "a.m4a").write_bytes(b"\0\0\0\x1cftypM4A ")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(s3geom.InputError, match="pip install av"):
        read(tmp_path / "a.m4a")


def test_a_folder_holds_m4a_files_unless_they_have_been_converted(tmp_path):
    (tmp_path / "ann").mkdir()
    for name in ("a.m4a", "b.m4a", "b.wav"):
        (tmp_path / "ann" / name).touch()
    listed = Folder(root=tmp_path).select(s3geom.Context())
    assert [utterance.path.name for utterance in listed] == ["a.m4a", "b.wav"]
