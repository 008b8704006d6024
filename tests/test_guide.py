"""Follow the README and each page of the guide as a reader would, on a small input.

A block that starts with a comment such as ``# layers.yaml`` is saved under that name. Other blocks
of Python and of commands are run. A block of text shows what the last of those printed.
"""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import soundfile
import transformers_checkpoints
from typer.testing import CliRunner

import s3geom.testing
from s3geom.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guide/[!R]*.md"))]
INSTALLS = "python3 -m venv"  # .ci/run does that


def write_librispeech(folder):
    """Sixteen speakers with two sentences each, which are the fewest that allow paired tests."""
    voices = sorted(ROOT.glob("recipes/demo-corpus/*/"))
    for speaker in range(16):
        chapter = folder / "dev-clean" / str(speaker) / "1"
        chapter.mkdir(parents=True)
        sentences = sorted(voices[speaker // 2].glob("*.ogg"))[speaker % 2 :: 2][:2]
        lines = []
        for number, sentence in enumerate(sentences):
            name = f"{speaker}-1-{number}"
            soundfile.write(chapter / f"{name}.flac", *soundfile.read(sentence))
            lines.append(f"{name} {sentence.with_suffix('.txt').read_text().strip()}\n")
        (chapter / f"{speaker}-1.trans.txt").write_text("".join(lines))


def write_mboshi(folder):
    """Tones, laid out and labelled as the Mboshi corpus is."""
    letters = {"AA": "A", "IY": "Á", "S": "S", "M": "M", "T": "T", "sil": "SIL", "spn": "K"}
    audio = folder / "full_corpus_newsplit/dev"
    alignments = folder / "forced_alignments_supervised_spkr/align-kit-old/dev"
    audio.mkdir(parents=True)
    alignments.mkdir(parents=True)
    for utterance in s3geom.testing.dummy_utterances(folder / "tones"):
        name = utterance.id.replace("-", "_")
        utterance.path.rename(audio / f"{name}.wav")
        phones = s3geom.testing.dummy_phones(utterance)
        lines = [f"{letters[phone.label]} {phone.start} {phone.end}\n" for phone in phones]
        (alignments / f"{name}.txt").write_text("".join(lines), "utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The reader's folder, with small corpora and random models in place of the real ones."""
    folder = tmp_path_factory.mktemp("guide")
    write_librispeech(folder / "LibriSpeech")
    write_mboshi(folder / "mboshi-french-parallel-corpus")
    transformers_checkpoints.save(folder / "wav2vec2", num_hidden_layers=12)
    transformers_checkpoints.save(folder / "whisper", "whisper", encoder_layers=4)
    return folder


def made_small(text):
    changes = {
        r"use: librispeech": "use: librispeech, root: LibriSpeech",
        r"wav2vec2: \{": "wav2vec2: {use: huggingface, model: ./wav2vec2, ",
        r"openai/whisper-tiny": "./whisper",
        r"directions: 15": "directions: 5",
        r"(?<=[ @])800\b": "4",  # steps of training
    }
    for pattern, replacement in changes.items():
        text = re.sub(pattern, replacement, text)
    return text


def run_command(command, monkeypatch):
    program, *arguments = shlex.split(command)
    if program == "python":
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(arguments[0], run_name="__main__")
        return
    assert program == "s3geom"
    done = CliRunner().invoke(app, [*arguments, "--offline"])
    assert done.exit_code == 0, f"{command}\n{done.output}"
    print(done.output)


def first_words(text):
    return {line.split()[0] for line in text.splitlines() if line.strip()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_can_be_followed(page, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("S3GEOM_CACHE", str(folder / "cache"))
    text = made_small(page.read_text("utf-8"))
    names = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        saved = re.match(r"# (\w+\.(?:yaml|py))\n", block)
        if saved:
            Path(saved[1]).write_text(block, "utf-8")
        elif language == "python":
            exec(block, names)
        elif language == "text":
            assert first_words(block) <= first_words(capsys.readouterr().out)
        elif not block.startswith(INSTALLS):
            assert language == "bash", f"Nothing runs this block:\n{block}"
            for command in block.splitlines():
                run_command(command, monkeypatch)

    recipes = re.findall(r"^# (\w+)\.yaml$", text, re.M)
    assert recipes
    for recipe in recipes:
        table = s3geom.Results.load(f"results/{recipe}").table
        assert table.value.notna().all()
    for file in re.findall(r"`(results/[\w/.-]+)`", text):
        assert "demo" in file or Path(file).exists()
