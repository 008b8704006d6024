"""From a transcript, as people write it, to words that the aligner can pronounce."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import s3geom
from s3geom_plugins.labels.aligner.guesses import guess
from s3geom_plugins.labels.aligner.sphinx import NOISE, Word
from s3geom_plugins.labels.lines import bad_line

_PHONES = re.compile(
    "A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW]|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ]", re.IGNORECASE
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("’‘ʼ`´′", "'") | dict.fromkeys("‐‑", "-") | {"\u00ad": "", "\u200b": ""}
)
_ANNOTATION = r"\[[^\]]*\]|<[^>]*>"
_CHUNK = re.compile(rf"{_ANNOTATION}|[^\s\[<]+")
_TOKEN = re.compile(r"'?[^\W_]+(?:[-.'][^\W_]+)*'?|[&%$£€@+=]")
_UNSPOKEN = {"<s>", "</s>", "<sil>"}
_EVENT = "<unk>"


class Lexicon:
    """Pocketsphinx's American English dictionary, and a user's entries, which replace its own."""

    def __init__(self, extra: Path | None = None) -> None:
        self._extra = _read_extra(extra) if extra else {}
        self._known = _dictionary_words().union(self._extra)
        self._chunks: dict[str, list[Word]] = {}

    def words(self, transcript: str) -> list[Word]:
        """The words in order. One that is unknown gets a stand-in, which aligns as SPN."""
        chunks = _CHUNK.findall(_plain(transcript))
        for chunk in chunks:
            if chunk not in self._chunks:
                self._chunks[chunk] = [self._pronounce(word) for word in self._split(chunk)]
        return [word for chunk in chunks for word in self._chunks[chunk]]

    def lacks(self, word: Word) -> bool:
        """Whether this is an unknown word. An annotation, such as [laughter], is not."""
        return word[0] not in self._known and word[0] != _EVENT

    def _split(self, chunk: str) -> list[str]:
        if chunk in self._extra:
            return [chunk]
        if re.fullmatch(_ANNOTATION, chunk):
            return [] if chunk in _UNSPOKEN else [_EVENT]
        return [word for token in _TOKEN.findall(chunk) for word in self._look_up(token)]

    def _look_up(self, token: str) -> list[str]:
        token = "and" if token == "&" else token
        bare = token.strip("'")  # quotation marks, unless the word has them: 'em, goin'
        forms = [token, token.rstrip("'"), token.lstrip("'"), bare, _unaccented(bare)]
        for form in [*forms, f"{bare}."] if "." in bare else forms:
            if form in self._known:
                return [form]
        parts = re.split(r"-|(?<!\d)\.|\.(?!\d)", bare)
        return parts if len(parts) == 1 else [w for part in parts for w in self._look_up(part)]

    def _pronounce(self, spelling: str) -> Word:
        if spelling in self._known:
            return spelling, self._extra.get(spelling, ())
        length = len(spelling) + 3 * sum(map(str.isdigit, spelling))
        noise = " ".join([NOISE] * min(max(2, round(0.7 * length)), 16))
        return spelling, (noise, *guess(_unaccented(spelling)))


@cache
def _dictionary_words() -> frozenset[str]:
    file = distribution("pocketsphinx").locate_file("pocketsphinx/model/en-us")
    text = Path(str(file), "cmudict-en-us.dict").read_text("utf-8")
    return frozenset(re.findall(r"^[^ (\n]+", text, re.MULTILINE))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).lower()


def _unaccented(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def _read_extra(path: Path) -> dict[str, tuple[str, ...]]:
    """CMUdict's, Kaldi's and the Montreal Forced Aligner's layouts: probabilities are skipped."""
    entries = defaultdict(set)
    for number, line in s3geom.read_lines(path):
        if line.startswith((";;;", "#")):
            continue
        word, *fields = line.partition(" #")[0].split()
        phones = [f.upper().rstrip("012") for f in fields if not re.fullmatch(r"[\d.]+", f)]
        if phones in (["SIL"], ["SPN"]):
            continue
        if not phones:
            raise bad_line(path, number, line, "a word and its phones, such as 'cat K AE1 T'")
        bad = [phone for phone in phones if not _PHONES.fullmatch(phone)]
        if bad:
            raise s3geom.InputError(
                f"{path}, line {number}: '{bad[0]}' is not one of CMUdict's 39 ARPAbet phones. "
                "Write entries such as 'cat K AE1 T'."
            )
        entries[re.sub(r"\(\d+\)$", "", _plain(word))].add(" ".join(phones))
    return {word: tuple(sorted(pronunciations)) for word, pronunciations in entries.items()}
