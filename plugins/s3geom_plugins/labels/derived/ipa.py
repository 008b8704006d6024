"""The voicing, manner, place, height, backness and rounding of an IPA symbol."""

import unicodedata
from itertools import groupby

Features = dict[str, str]
"""The class of a sound under each feature that applies to it."""

_SPELLINGS = str.maketrans(
    {"g": "ɡ", "ɚ": "ə", "ɝ": "ɜ", "ᵻ": "ɨ", "ᵿ": "ʉ", ":": "ː"}
    | {"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"}
)
# The letters in each row and column of the IPA chart. A letter that is not voiceless is voiced.
_CHART = {
    "voicing": {"voiceless": "ptʈckqʔɸfθsʃʂçxχħhɬɕɧʍʘǀǃǂǁ"},
    "manner": {
        "stop": "pbtdʈɖcɟkɡqɢʔɓɗʄɠʛ",
        "nasal": "mɱnɳɲŋɴ",
        "trill": "ʙrʀ",
        "tap": "ɾɽɺ",
        "fricative": "ɸβfvθðszʃʒʂʐçʝxɣχʁħʕhɦɬɮɕʑɧ",
        "approximant": "ʋɹɻjɰʍwɥ",
        "lateral": "lɭʎʟɫ",
        "click": "ʘǀǃǂǁ",
        "vowel": "iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒ",
    },
    "place": {
        "bilabial": "pbmʙɸβɓʘ",
        "labiodental": "ɱfvʋ",
        "dental": "θðǀ",
        "alveolar": "tdnrɾszɬɮɹlɫɺɗǃǁ",
        "postalveolar": "ʃʒɧ",
        "retroflex": "ʈɖɳɽʂʐɻɭ",
        "alveolo-palatal": "ɕʑ",
        "palatal": "cɟɲçʝjʎʄǂ",
        "velar": "kɡŋxɣɰʟɠ",
        "uvular": "qɢɴʀχʁʛ",
        "pharyngeal": "ħʕ",
        "glottal": "ʔhɦ",
        "labial-palatal": "ɥ",
        "labial-velar": "ʍw",
    },
    "height": {"high": "iyɨʉɯuɪʏʊ", "mid": "eøɘɵɤoəɛœɜɞʌɔ", "low": "æɐaɶɑɒ"},
    "backness": {"front": "iyɪʏeøɛœæaɶ", "central": "ɨʉɘɵəɜɞɐ", "back": "ɯuʊɤoʌɔɑɒ"},
    "rounding": {"unrounded": "iɨɯɪeɘɤəɛɜʌæɐaɑ", "rounded": "yʉuʏʊøɵoœɞɔɶɒ"},
}
_MARKS = ("Mn", "Lm", "Sk", "No", "Nd", "Pc")  # Unicode's categories of diacritics, tones and ties
_VOICELESS = {"\N{COMBINING RING BELOW}", "\N{COMBINING RING ABOVE}"}
_VOICED = "\N{COMBINING CARON BELOW}"
_DENTAL = "\N{COMBINING BRIDGE BELOW}"
_LOWERED = {"\N{COMBINING DOWN TACK BELOW}", "\N{MODIFIER LETTER DOWN TACK}"}
_CENTRALISED = "\N{COMBINING DIAERESIS}"
_NOT_SYLLABIC = {"\N{COMBINING INVERTED BREVE BELOW}", "\N{COMBINING INVERTED BREVE}"}
# The two halves of an affricate are made with one part of the mouth.
_NEAR_PLACES = (
    {"bilabial", "labiodental"},
    {"dental", "alveolar", "postalveolar", "retroflex", "alveolo-palatal"},
    {"palatal", "alveolo-palatal"},
    {"velar", "uvular"},
)


def _features_by_letter() -> dict[str, Features]:
    letters: dict[str, Features] = {}
    for feature, classes in _CHART.items():
        for name, members in classes.items():
            for letter in members:
                letters.setdefault(letter, {"voicing": "voiced"})[feature] = name
    return letters


_LETTERS = _features_by_letter()


def read_ipa(symbol: str) -> Features | None:
    """The features of one sound, or None if the symbol is not one sound in IPA.

    A diphthong has those of its first syllabic vowel, and an affricate the place of its release.
    """
    letters = _split(symbol)
    if not letters:
        return None
    sounds = [_marked(_LETTERS[letter], marks) for letter, marks in letters]
    vowels = [i for i, sound in enumerate(sounds) if sound["manner"] == "vowel"]
    if vowels:
        if any(_LETTERS[x]["manner"] != "vowel" and x not in "jwɥɰɹ" for x, _ in letters):
            return None
        syllabic = [i for i in vowels if not letters[i][1] & _NOT_SYLLABIC]
        return sounds[(syllabic or vowels)[0]]
    sounds = [sound for sound, _ in groupby(sounds)]  # a long consonant may be written twice
    if len(sounds) == 2:
        return _joined(*sounds)
    return sounds[0] if len(sounds) == 1 else None


def _split(symbol: str) -> list[tuple[str, set[str]]] | None:
    """Each letter with the marks that follow it, or None if a character is neither."""
    text = unicodedata.normalize("NFD", symbol).replace("c\N{COMBINING CEDILLA}", "ç")
    letters: list[tuple[str, set[str]]] = []
    for character in text.translate(_SPELLINGS):
        if character in _LETTERS:
            letters.append((character, set()))
        elif unicodedata.category(character) not in _MARKS:
            return None
        elif letters:
            letters[-1][1].add(character)
    return letters


def _marked(letter: Features, marks: set[str]) -> Features:
    """A letter's features as its diacritics change them. Most, such as length, change none."""
    sound = dict(letter)
    if marks & _VOICELESS:
        sound["voicing"] = "voiceless"
    if _VOICED in marks:
        sound["voicing"] = "voiced"
    if _DENTAL in marks and "place" in sound:
        sound["place"] = "labiodental" if sound["place"] in _NEAR_PLACES[0] else "dental"
    if marks & _LOWERED and sound["manner"] == "fricative":
        sound["manner"] = "approximant"
    if _CENTRALISED in marks and "backness" in sound:
        sound["backness"] = "central"
    return sound


def _joined(first: Features, second: Features) -> Features | None:
    """Two consonants as one sound: an affricate, or a double closure such as kp."""
    places = {first["place"], second["place"]}
    manners = first["manner"], second["manner"]
    if manners == ("stop", "fricative") and any(places <= near for near in _NEAR_PLACES):
        return {**first, "manner": "affricate", "place": second["place"]}
    if manners in (("stop", "stop"), ("nasal", "nasal")) and places == {"velar", "bilabial"}:
        return {**first, "place": "labial-velar"}
    return None
