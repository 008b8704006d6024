"""Long recordings against the same speech as utterances, and the cost of a piece of an MP3 file.

Run `python benchmarks/long_recordings.py study LIBRISPEECH CTM` with LibriSpeech's dev-clean folder
and a phone alignment of it, or `python benchmarks/long_recordings.py mp3`. They print the figures
of docs/audio.md.
"""

import io
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import s3geom

RATE = 16000
SPEAKERS, SECONDS = 6, 125  # for each speaker
OVERLAP = 2  # seconds by which every fourth turn of an interview starts early
MODEL = {"use": "huggingface", "model": "facebook/wav2vec2-base-960h", "layers": [2, 6]}
METRICS = {
    "ph_spk": {"use": "crv", "of": "phone", "wrt": "speaker"},
    "isoscore": {"speech_only": True},
    "abx": {"label": "phone", "speaker": "across"},
    "phone_acc": {"use": "probe", "label": "phone"},
}


def read_turns(librispeech, ctm):
    """For each speaker, the samples and the phones of their first utterances."""
    phones = defaultdict(list)
    for _, line in s3geom.read_lines(ctm):
        name, _, start, duration, phone = line.split()[:5]
        phones[name].append((float(start), float(start) + float(duration), phone))
    turns = defaultdict(list)
    for folder in sorted(librispeech.glob("*/"))[:SPEAKERS]:
        own = turns[folder.name]
        for file in sorted(folder.glob("*/*.flac")):
            if sum(len(samples) for samples, _ in own) < SECONDS * RATE:
                own.append((soundfile.read(file)[0], phones[file.stem]))
    return turns


def write(path, turns):
    """Join turns, each a tier's name, samples and phones, into a recording and its TextGrid."""
    wave, tiers, end = np.zeros(sum(len(turn[1]) for turn in turns)), defaultdict(list), 0
    for number, (tier, samples, phones) in enumerate(turns):
        interrupts = number % 4 == 3 and tier != turns[number - 1][0]
        start = end - OVERLAP * RATE * interrupts
        wave[start : start + len(samples)] += samples
        end = max(end, start + len(samples))
        for onset, offset, phone in phones:
            offset = min(offset, len(samples) / RATE)
            tiers[tier].append(f'{start / RATE + onset} {start / RATE + offset} "{phone}"')
    lines = ['"ooTextFile" "TextGrid"', f"0 {end / RATE} <exists> {len(tiers)}"]
    for tier, rows in tiers.items():
        lines += [f'"IntervalTier" "{tier}" 0 {end / RATE} {len(rows)}', *rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave[:end], RATE, "FLOAT")
    path.with_suffix(".TextGrid").write_text("\n".join(lines))


def write_corpora(root, turns):
    """The same speech in three forms, each with a file that tests on the later speakers."""
    names = list(turns)
    for name, own in turns.items():
        for number, turn in enumerate(own):
            write(root / f"utterances/{name}/{name}-{number}.wav", [("phones", *turn)])
        write(root / f"monologues/{name}/{name}-all.wav", [("phones", *turn) for turn in own])
    for pair in zip(names[::2], names[1::2], strict=True):
        both = [(i, name, turn) for name in pair for i, turn in enumerate(turns[name])]
        both.sort(key=lambda each: each[0])
        own = [(f"{name} - phones", *turn) for _, name, turn in both]
        write(root / f"interviews/all/{pair[0]}-{pair[1]}.wav", own)
    for corpus in root.glob("*/"):
        files = [file.stem for file in corpus.rglob("*.wav")]
        sides = [f"{n},{'test' if n.split('-')[0] in names[-2:] else 'train'}\n" for n in files]
        (corpus / "split.csv").write_text("utterance,side\n" + "".join(sides))


def measure(corpus):
    probe = METRICS["phone_acc"] | {"split": {"file": str(corpus / "split.csv")}}
    recipe = {
        "corpus": {"use": "folder", "root": str(corpus)},
        "labels": {
            "speaker": {"use": "metadata", "field": "speaker"},
            "phone": {"use": "textgrid"},
        },
        "upstreams": {"wav2vec2": MODEL},
        "metrics": METRICS | {"phone_acc": probe},
    }
    results = s3geom.run(recipe)
    print(corpus.name, results.run["data"]["utterances"], *results.run["notes"], flush=True)
    return results.table.set_index(["metric", "layer"]).value


def study(librispeech, ctm):
    with tempfile.TemporaryDirectory() as folder:
        write_corpora(Path(folder), read_turns(Path(librispeech), Path(ctm)))
        names = "utterances", "monologues", "interviews"
        values = {name: measure(Path(folder) / name) for name in names}
    print(pd.DataFrame(values).sort_index().round(4))


def mp3():
    """The files repeat one minute of noise, since encoding an hour would take longer than this."""
    minute = io.BytesIO()
    soundfile.write(
        minute, np.random.default_rng(0).normal(0, 0.1, 60 * 44100), 44100, format="MP3"
    )
    with tempfile.TemporaryDirectory() as folder:
        times = {6: [], 60: []}
        for minutes in times:
            (Path(folder) / f"{minutes}.mp3").write_bytes(minute.getvalue() * minutes)
        for share in np.linspace(0, 1, 101):
            for minutes, own in times.items():
                path, start = Path(folder) / f"{minutes}.mp3", share * (60 * minutes - 10)
                before = time.process_time()
                s3geom.read_audio(s3geom.Utterance("u", path, "s", start=start, end=start + 10))
                own.append(1000 * (time.process_time() - before))
    for minutes, own in times.items():
        print(f"{minutes} min: {np.median(own):.1f} ms for 10 s, and {own[0]:.0f} ms at first")


if __name__ == "__main__":
    {"study": study, "mp3": mp3}[sys.argv[1]](*sys.argv[2:])
