"""Writing timed labels for other tools, in forms that read back to the same track."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from gzip import open as open_gzip
from pathlib import Path

from praatio.utilities import textgrid_io

from s3geom.base.errors import InputError, some
from s3geom.base.folders import file_for
from s3geom.contract.corpus import Utterance
from s3geom.contract.labels import Interval
from s3geom.data.annotations import steps
from s3geom.data.symbols import SILENCE

Tier = Mapping[str, Sequence[Interval]]
"""Intervals by utterance id."""


def write_ctm(path: Path, intervals: Tier) -> None:
    """Write a new CTM, timed from the start of each utterance. A ``.gz`` name is gzipped."""
    refuse_existing([path])
    opener = open_gzip if path.suffix.lower() == ".gz" else open
    with _whole_or_nothing() as written:
        path.parent.mkdir(parents=True, exist_ok=True)
        with opener(path, "xt", encoding="utf-8", newline="\n") as file:
            written.append(path)
            for name in sorted(intervals):
                file.writelines(_ctm_line(name, interval) for interval in intervals[name])


def write_textgrids(
    folder: Path, utterances: Sequence[Utterance], tiers: Mapping[str, Tier]
) -> None:
    """Write a new ``folder/ID.TextGrid`` for each utterance that one of the tiers has."""
    labelled = [u for u in utterances if any(u.id in tier for tier in tiers.values())]
    paths = [textgrid_path(folder, utterance) for utterance in labelled]
    refuse_existing(paths)
    with _whole_or_nothing() as written:
        for utterance, path in zip(labelled, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="\n") as file:
                written.append(path)
                file.write(_textgrid(utterance, tiers))


def textgrid_path(folder: Path, utterance: Utterance) -> Path:
    """Where an utterance's TextGrid goes. Slashes in its id make subfolders."""
    return file_for(folder, utterance.id, ".TextGrid")


def refuse_existing(paths: Iterable[Path]) -> None:
    """Raise ``InputError`` if writing these files would replace any."""
    existing = [path for path in paths if path.exists()]
    if existing:
        raise InputError(f"will not overwrite {some(existing, 3)}. Choose another place to write.")


@contextmanager
def _whole_or_nothing() -> Iterator[list[Path]]:
    """Remove the listed files after a failure: half an export would pass for a whole one."""
    written: list[Path] = []
    try:
        yield written
    except BaseException as error:
        for path in written:
            path.unlink()
        if isinstance(error, OSError):
            raise InputError(f"cannot write the labels: {error}") from error
        raise


def _ctm_line(name: str, interval: Interval) -> str:
    start, end, label = interval
    label = str(label).strip() or SILENCE
    if name.split() != [name] or name.startswith(";;") or len(label.split()) > 1:
        raise InputError(
            f"a CTM cannot hold the id {name!r} with the label {label!r}: spaces separate its "
            "columns, and ;; starts a comment. Export TextGrids."
        )
    start, end = round(start, 7), round(end, 7)
    return f"{name} 1 {_decimal(start)} {_decimal(end - start)} {label}\n"


def _decimal(seconds: float) -> str:
    whole, _, fraction = f"{seconds:.7f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def _textgrid(utterance: Utterance, tiers: Mapping[str, Tier]) -> str:
    """Praat needs intervals that tile the file. Silence is blank, as is usual there."""
    span = {"xmin": 0.0, "xmax": utterance.duration}
    grid = []
    for name, tier in tiers.items():
        if utterance.id in tier:
            times, labels = steps(utterance, tier[utterance.id])
            starts = times.tolist()
            texts = ["" if label == SILENCE else label for label in labels]
            entries = list(zip(starts, [*starts[1:], utterance.duration], texts, strict=True))
            grid.append({"class": "IntervalTier", "name": name, **span, "entries": entries})
    return textgrid_io.getTextgridAsStr({**span, "tiers": grid}, "long_textgrid", False)
