"""Whether a split can test a label fairly."""

import numpy as np

import s3geom
from s3geom_plugins.metrics.probes.splits import TEST, TRAIN, UNUSED, Split, shares_speakers


def check_label(dataset: s3geom.Dataset, label: str, split: Split) -> None:
    """Refuse a label of whole utterances that this split cannot test, or would give away."""
    track = dataset.track(label)
    if track.timed:
        return
    used = (split.sides != UNUSED) & (track.codes >= 0)
    codes, sides, speakers = track.codes[used], split.sides[used], dataset.speakers[used]
    pairs = len(set(zip(codes.tolist(), speakers.tolist(), strict=True)))
    is_nested, is_constant = pairs == len(np.unique(codes)), pairs == len(np.unique(speakers))
    shared = shares_speakers(dataset, split.sides)
    if is_nested and not shared:
        raise s3geom.InputError(
            f"each class of '{label}' belongs to one speaker, and this split tests on other "
            "speakers than it trains on, so no answer could be right. Use split: within_speaker."
        )
    if is_constant and not is_nested and shared:
        raise _given_away(label)
    both = np.intersect1d(codes[sides == TRAIN], codes[sides == TEST])
    if len(both) < 2:
        raise s3geom.InputError(
            f"a probe needs two classes on both sides of its split, but '{label}' has "
            f"{s3geom.some(track.classes[code] for code in both) or 'none'}. Use more data, "
            "another seed or group_by, or your own split: {file: F.csv}."
        )


def check_numbers(dataset: s3geom.Dataset, label: str, split: Split) -> None:
    """Refuse a label of numbers that this split cannot test, or would give away."""
    track = dataset.track(label)
    utterances = track.steps()[0]
    known = (split.sides[utterances] != UNUSED) & ~np.isnan(track.values)
    values, utterances = track.values[known], utterances[known]
    for name, side in {"training": TRAIN, "test": TEST}.items():
        own = values[split.sides[utterances] == side]
        if not len(own) or not np.ptp(own):
            raise s3geom.InputError(
                f"'{label}' does not vary on the {name} side of its split. Use more data, "
                "another seed or group_by, or your own split: {file: F.csv}."
            )
    speakers = dataset.speakers[utterances]
    of_speaker = np.zeros(len(dataset.utterances))
    of_speaker[speakers] = values
    if (of_speaker[speakers] == values).all() and shares_speakers(dataset, split.sides):
        raise _given_away(label)


def _given_away(label: str) -> s3geom.InputError:
    return s3geom.InputError(
        f"'{label}' is constant for each speaker, and this split has speakers on both sides, "
        "so the probe could just recognise them. Use split: across_speaker."
    )
