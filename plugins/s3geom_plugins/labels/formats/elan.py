"""ELAN's annotation files."""

from collections import Counter
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import s3geom
from s3geom_plugins.labels.formats.tiers import Tier, TierSource
from s3geom_plugins.labels.intervals import Intervals

_UNTIMED = "has annotations with no times of their own, as the parts of a subdivided one may"

_Spans = dict[str, tuple[float, float]]
"""The start and end in seconds of each annotation that has them, by its id."""


class Elan(TierSource):
    """Timed labels from one tier of ELAN's .eaf files."""

    def suffixes(self) -> tuple[str, ...]:
        return (".eaf",)

    def read_tiers(self, path: Path) -> list[Tier]:
        document = _document(path)
        offset = _media_offset(document, path)
        try:
            spans = _aligned_spans(document, offset)
            _add_referring_spans(document, spans)
            return [_tier(tier, spans) for tier in document.iter("TIER")]
        except (KeyError, ValueError) as error:
            raise s3geom.InputError(
                f"{path} lacks a value, or has one that is no number ({error}). Save it from ELAN."
            ) from error


def _document(path: Path) -> Element:
    try:
        document = ElementTree.parse(path).getroot()
    except OSError as error:
        raise s3geom.InputError(f"cannot read {path}: {error.strerror}.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise s3geom.InputError(f"{path} is not valid XML ({error}). Save it from ELAN.") from error
    if document.tag != "ANNOTATION_DOCUMENT":
        raise s3geom.InputError(f"{path} is not an ELAN file. Check the labels' 'path'.")
    return document


def _media_offset(document: Element, path: Path) -> str:
    """The milliseconds into the audio at which ELAN's time 0 lies, once media are synchronised."""
    media = list(document.iter("MEDIA_DESCRIPTOR"))
    audio = [each for each in media if each.get("MIME_TYPE", "").startswith("audio")] or media
    named = [
        each
        for each in audio
        if PurePosixPath(unquote(each.get("MEDIA_URL", ""))).stem == path.stem
    ]
    offsets = {each.get("TIME_ORIGIN", "0") for each in named or audio}
    if len(offsets) > 1:
        raise s3geom.InputError(
            f"{path} links recordings with different offsets, and is named after none of them. "
            "Name it as the recording that is in the corpus."
        )
    return offsets.pop() if offsets else "0"


def _aligned_spans(document: Element, offset: str) -> _Spans:
    """Those of the annotations whose two time slots both have a time."""
    seconds = {
        slot.attrib["TIME_SLOT_ID"]: (float(slot.attrib["TIME_VALUE"]) + float(offset)) / 1000
        for slot in document.iter("TIME_SLOT")
        if "TIME_VALUE" in slot.attrib
    }
    spans = {}
    for annotation in document.iter("ALIGNABLE_ANNOTATION"):
        first, last = annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"]
        if first in seconds and last in seconds:
            spans[annotation.attrib["ANNOTATION_ID"]] = seconds[first], seconds[last]
    return spans


def _add_referring_spans(document: Element, spans: _Spans) -> None:
    """An annotation that refers to another has its times, unless others of its tier do so too."""
    parents: dict[str, str] = {}
    for tier in document.iter("TIER"):
        own = {
            annotation.attrib["ANNOTATION_ID"]: annotation.attrib["ANNOTATION_REF"]
            for annotation in tier.iter("REF_ANNOTATION")
        }
        children = Counter(own.values())
        parents |= {name: parent for name, parent in own.items() if children[parent] == 1}
    while True:  # once for each generation, since a tier may come before its parent
        timed = {name: spans[parent] for name, parent in parents.items() if parent in spans}
        if timed.keys() <= spans.keys():
            return
        spans |= timed


def _tier(tier: Element, spans: _Spans) -> Tier:
    name, intervals = tier.attrib["TIER_ID"], Intervals()
    for annotation in tier.iterfind("ANNOTATION/*"):
        span = spans.get(annotation.attrib["ANNOTATION_ID"])
        if span is None:
            return Tier(name, Intervals(), _UNTIMED)
        intervals.add(*span, annotation.findtext("ANNOTATION_VALUE", "").strip())
    return Tier(name, intervals)
