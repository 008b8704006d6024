"""CTM files, as Kaldi and NIST's tools write them."""

from collections import defaultdict
from collections.abc import Sequence, Set
from pathlib import Path
from string import ascii_uppercase

import s3geom
from s3geom_plugins.labels.formats.files import Labels
from s3geom_plugins.labels.formats.kaldi import KaldiSource
from s3geom_plugins.labels.formats.parsed import Parts, code_of, parsed_once
from s3geom_plugins.labels.intervals import Intervals
from s3geom_plugins.labels.lines import bad_line
from s3geom_plugins.matching import Entry, Place, whole_corpus

_CTM_LINE = "'id channel start duration label [confidence]', with decimal points"

_Channels = dict[str, Intervals]
"""The intervals of one file, by the name of the channel in upper case."""


class Ctm(KaldiSource):
    """Timed labels from a CTM file: id, channel, start, duration, label, optional confidence."""

    path: Path
    """The CTM file, which may be gzipped."""

    def gather(self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context) -> Labels:
        parts = parsed_once(self.path, lambda: _parse_ctm(self.path), _CODE, context.cache)
        self.name_numbers(parts.values())
        files: dict[str, _Channels] = defaultdict(dict)
        for (name, channel), intervals in parts.items():
            files[name][channel] = intervals
        used = {channel for _, channel in parts}
        first = 0 if "0" in used else 1
        corpus = whole_corpus(utterances, context)
        renamed = _renamed_recordings(corpus, files.keys())
        sides = defaultdict(set)
        for u in corpus:
            for recording in (u.recording, u.path.stem):
                sides[recording].add(u.channel)

        def load(entry: Entry, utterance: s3geom.Utterance) -> Intervals:
            if entry.name in renamed:
                name, side = renamed[entry.name]
            else:
                name, wanted = entry.name, utterance.channel
                one_sided = len(used) == 1 and len(sides[name] - {None}) <= 1
                is_whole = wanted is None or one_sided or name == utterance.id
                if len(files[name]) == 1 and is_whole:
                    return next(iter(files[name].values()))
                side = "not given" if wanted is None else chr(ord("A") + wanted)
            found = _side(files[name], side, first)
            if found is None:
                raise s3geom.InputError(
                    f"{self.path} has channel {' and '.join(files[name])} for '{name}', but the "
                    f"utterance's is {side}. Give each utterance its channel in the corpus, where "
                    "A is channel 0."
                )
            return found

        entries = list(map(Entry, files | renamed))
        return self.assign(load, utterances, Place(self.path, entries, corpus))


def _side(channels: _Channels, side: str, first: int) -> Intervals | None:
    """A channel's intervals. Channel A is also called by the number ``first``, B by the next."""
    if side in channels:
        return channels[side]
    for number, letter in enumerate(ascii_uppercase, first):
        if side in (letter, str(number)):
            return channels.get(letter) or channels.get(str(number))
    return None


def _renamed_recordings(
    utterances: Sequence[s3geom.Utterance], in_ctm: Set[str]
) -> dict[str, tuple[str, str]]:
    """The file and side of each recording that the CTM names as ``reco2file_and_channel`` does."""
    names = {
        u.recording or u.id: (u.metadata["ctm_file"], u.metadata["ctm_channel"].upper())
        for u in utterances
        if "ctm_file" in u.metadata and "ctm_channel" in u.metadata
    }
    files = {file for file, _ in names.values()}
    if in_ctm & (names.keys() - files):  # it names the recordings themselves
        return {}
    return {recording: (file, side) for recording, (file, side) in names.items() if file in in_ctm}


def _parse_ctm(path: Path) -> Parts:
    parts: Parts = defaultdict(Intervals)
    for number, line in s3geom.read_lines(path):
        if line.startswith((";;", "# ")):
            continue
        try:
            name, channel, start, duration, label, *rest = line.split()
            if rest and rest[0].strip("<>") != "NA":
                float(rest[0])  # or else it is the second word of a label
            begin = float(start)
            parts[name, channel.upper()].add(begin, begin + float(duration), label)
        except ValueError:
            raise bad_line(path, number, line, _CTM_LINE) from None
    if not parts:
        raise s3geom.InputError(f"{path} is empty. Check the labels' 'path'.")
    return parts


_CODE = code_of(_parse_ctm)
