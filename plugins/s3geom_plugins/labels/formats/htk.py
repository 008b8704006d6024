"""HTK's label files and master label files, with HTS's full-context labels."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import s3geom
from s3geom_plugins.labels.formats.files import FolderSource, Labels
from s3geom_plugins.labels.intervals import Intervals, symbols_of
from s3geom_plugins.labels.lines import bad_line
from s3geom_plugins.matching import Entry, Place, whole_corpus

_MLF = "#!MLF!#"
_TRIPHONE = re.compile(r"[^-+]+-[^-+]+\+.")
_CENTRE = re.compile(r"^(?:[^-+]+-)?([^+]+).*")
_STATE = re.compile(r"(?:(.+)\[(\d+)\]|s(\d+))$")
_OCTAL = re.compile(r"(?:\\[23][0-7]{2})+")


class Htk(FolderSource):
    """Timed labels from HTK .lab, .rec or .mlf files. Full-context labels give their centre."""

    def suffixes(self) -> tuple[str, ...]:
        return ".lab", ".rec"

    def usual_units(self, intervals: Intervals, utterance: s3geom.Utterance) -> float:
        # HTK counts in 100 ns, and other tools in seconds. 100,000 is 10 ms or 28 hours.
        return 1e7 if max(intervals.ends, default=0) >= 100_000 else 1

    def parse(self, path: Path, speaker: str) -> Intervals:
        return _parse(path, s3geom.read_lines(path))

    def gather(self, utterances: Sequence[s3geom.Utterance], context: s3geom.Context) -> Labels:
        path = self.path
        if path is None or not path.is_file() or not _is_master(path):
            return _without_context(super().gather(utterances, context))
        parts = _parse_master(path)
        place = Place(path, parts, whole_corpus(utterances, context))
        labels = self.assign(lambda entry, _: parts[entry], utterances, place)
        return _without_context(labels)


def _is_master(path: Path) -> bool:
    return path.suffix.lower() == ".mlf" or next(s3geom.read_lines(path), (0, ""))[1] == _MLF


def _parse_master(path: Path) -> dict[Entry, Intervals]:
    parts = {}
    lines = s3geom.read_lines(path)
    for number, line in lines:
        if line == _MLF:
            continue
        if not re.fullmatch(r'"[^"]+"|\S+\.\w+', line):
            raise bad_line(path, number, line, 'a file name, such as "*/one.lab"')
        entry = Entry.of(PurePosixPath(line.strip('"').replace("\\", "/").removeprefix("*/")))
        if entry in parts:
            raise s3geom.InputError(f"{path}, line {number}: {line} is there twice. Keep one.")
        body = []
        for numbered in lines:
            if numbered[1] == ".":
                break
            body.append(numbered)
        else:
            raise s3geom.InputError(f"{path} is cut short: no '.' ends the labels of {line}.")
        parts[entry] = _parse(path, body)
    return parts


def _parse(path: Path, lines: Iterable[tuple[int, str]]) -> Intervals:
    """The first alternative of one transcription, with the states of a phone joined."""
    intervals, last_state = Intervals(), None
    for number, line in lines:
        if line == "///":
            break
        try:
            first, last, label, *rest = line.split()
            start, end = float(first), float(last)
        except ValueError:
            raise _unreadable_line(path, number, line, is_first=not intervals) from None
        state = None
        found = _STATE.match(label)
        if found:
            # HTS writes "phone[2]". HVite writes "s2", and the phone beside its first state.
            models = [field for field in rest if not re.fullmatch(r"-?[\d.]+", field)]
            if found[1]:
                label, state = found[1], int(found[2])
            elif models and (not intervals or last_state is not None):
                label, state = models[0], int(found[3])
            elif last_state is not None:
                label, state = intervals.labels[-1], int(found[3])
        label = _unescaped(label)
        goes_on = state is not None and last_state is not None and state > last_state
        if goes_on and (start, label) == (intervals.ends[-1], intervals.labels[-1]):
            intervals.ends[-1] = end
        else:
            intervals.add(start, end, label)
        last_state = state
    return intervals


def _without_context(labels: Labels) -> Labels:
    """Only a whole triphone, in any file, shows that - and + mark context, unlike in "ax-h"."""
    timed = {name: each for name, each in labels.items() if isinstance(each, Intervals)}
    symbols = symbols_of(timed.values())
    if not any(map(_TRIPHONE.match, symbols)):
        return labels
    centre = {symbol: _CENTRE.sub(r"\1", symbol) for symbol in symbols}
    return labels | {
        name: Intervals(each.starts, each.ends, map(centre.__getitem__, each.labels))
        for name, each in timed.items()
    }


def _unescaped(label: str) -> str:
    """HTK quotes some labels, and writes bytes beyond ASCII in octal."""
    if len(label) > 2 and label[0] == label[-1] and label[0] in "'\"":
        label = label[1:-1]
    if "\\" not in label:
        return label

    def decode(found: re.Match[str]) -> str:
        codes = bytes(int(code, 8) for code in found[0].split("\\")[1:])
        return codes.decode(errors="backslashreplace")

    return _OCTAL.sub(decode, label)


def _unreadable_line(path: Path, number: int, line: str, is_first: bool) -> s3geom.InputError:
    if any(text == "#" for _, text in s3geom.read_lines(path)) and not _is_master(path):
        return s3geom.InputError(f"{path} is in Festival's format, not HTK's. Use 'festival'.")
    if is_first and not line[0].isdigit():
        return s3geom.InputError(
            f"{path}, line {number}: {line!r:.60} has no times, so this is a transcription and "
            "not an alignment. Align it first, with HVite or with the label source 'align'."
        )
    return bad_line(path, number, line, "'start end label'")
