"""LibriSpeech, from a local folder or downloaded."""

from collections.abc import Iterator
from pathlib import Path

import s3geom
from s3geom_plugins.corpora.lists import chapter_transcripts
from s3geom_plugins.file_names import AUDIO, split_name

URL = "https://www.openslr.org/resources/12/{subset}.tar.gz"
SHA256 = {  # as published in torchaudio.datasets.librispeech
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
    "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
}


class LibriSpeech(s3geom.Corpus):
    """LibriSpeech, with its transcripts and the fields chapter, sex and subset."""

    root: Path | None = None
    """The LibriSpeech folder, its parent, or the subset's folder. Unset: downloaded once."""
    subset: str | list[str] = "dev-clean"
    """One subset, or a list of them."""

    def utterances(self, context: s3geom.Context) -> Iterator[s3geom.Utterance]:
        for subset in [self.subset] if isinstance(self.subset, str) else self.subset:
            top = _subset_folder(self.root or _download(subset, context), subset)
            sexes = _sexes(top.parent / "SPEAKERS.TXT")
            for folder, names in s3geom.walk(top):
                texts = chapter_transcripts(folder, names)
                for name in names:
                    stem, extension = split_name(name)
                    if extension not in AUDIO:
                        continue
                    if stem.count("-") != 2:
                        raise s3geom.InputError(
                            f"{folder / name} is not named SPEAKER-CHAPTER-NUMBER, as LibriSpeech's"
                            " files are. Move it away, or read the corpus with 'use: folder'."
                        )
                    speaker, chapter, _ = stem.split("-")
                    metadata = {"chapter": chapter, "subset": subset}
                    if speaker in sexes:
                        metadata["sex"] = sexes[speaker]
                    yield s3geom.Utterance(
                        stem, folder / name, speaker, texts.get(stem), metadata=metadata
                    )


def _download(subset: str, context: s3geom.Context) -> Path:
    if subset not in SHA256:
        raise s3geom.InputError(f"corpus.subset: {s3geom.unknown_name('subset', subset, SHA256)}")
    try:
        return context.download(URL.format(subset=subset), SHA256[subset], unpack=True)
    except s3geom.UnavailableError as error:
        raise s3geom.UnavailableError(
            f"{error} For a copy that you have: --set corpus.root=FOLDER"
        ) from error


def _subset_folder(root: Path, subset: str) -> Path:
    if root.name == subset and not (root / "LibriSpeech").is_dir() and not (root / subset).is_dir():
        return root
    bases = [root, root / "LibriSpeech"]
    for base in bases:
        if (base / subset).is_dir():
            return base / subset
    if root.name in SHA256:
        raise s3geom.InputError(
            f"corpus.root is {root}, but corpus.subset is {subset}. Set corpus.subset={root.name}."
        )
    present = [name for name in SHA256 if any((base / name).is_dir() for base in bases)]
    if present:
        raise s3geom.InputError(
            f"corpus.subset: in {root}, {s3geom.unknown_name('subset', subset, present)}"
        )
    raise s3geom.InputError(
        f"corpus.root: {root} holds no folder named {subset}. Give the LibriSpeech folder, or "
        "leave root out to download it."
    )


def _sexes(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    rows = (line.split("|") for _, line in s3geom.read_lines(path) if line[0] != ";")
    return {row[0].strip(): row[1].strip() for row in rows if len(row) > 1}
