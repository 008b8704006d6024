"""Labels from ELAN, Audacity and the Montreal Forced Aligner."""

import json

import pytest
from test_labels import AB, in_scratch, read, write  # noqa: F401

from s3geom import InputError


def aligned(name, first, last, text):
    slots = f'TIME_SLOT_REF1="t{first}" TIME_SLOT_REF2="t{last}"'
    return annotation("ALIGNABLE_ANNOTATION", f'ANNOTATION_ID="{name}" {slots}', text)


def referring(name, parent, text):
    return annotation("REF_ANNOTATION", f'ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}"', text)


def annotation(kind, attributes, text):
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    return f"<ANNOTATION><{kind} {attributes}>{value}</{kind}></ANNOTATION>"


def eaf(media=""):
    slots = [f'<TIME_SLOT TIME_SLOT_ID="t{ms}" TIME_VALUE="{ms}"/>' for ms in (0, 250, 1000)]
    tiers = {
        "again": referring("g1", "r1", "a") + referring("g2", "r2", "b"),
        "phones": aligned("a1", 0, 250, " a") + aligned("a2", 250, 1000, "b"),
        "gloss": referring("r1", "a1", "&lt;é") + referring("r2", "a2", ""),
        "parts": referring("p1", "a1", "x") + referring("p2", "a1", "y"),
        "loose": aligned("l1", 0, "x", "x") + aligned("l2", "x", 250, "y"),
    }
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT><HEADER>{media}</HEADER>'
        f'<TIME_ORDER>{"".join(slots)}<TIME_SLOT TIME_SLOT_ID="tx"/></TIME_ORDER>'
        + "".join(f'<TIER TIER_ID="{name}">{content}</TIER>' for name, content in tiers.items())
        + "</ANNOTATION_DOCUMENT>"
    )


def linked(name, kind, offset):
    return f'<MEDIA_DESCRIPTOR MEDIA_URL="/{name}" MIME_TYPE="{kind}" TIME_ORIGIN="{offset}"/>'


CSV = "Begin,End,Label,Type,Speaker\n0,1,ab,words,s\n0.0,0.25,a,phones,s\n0.25,1,b,phones,s\n"
JSON = json.dumps({"start": 0, "end": 1, "tiers": {"phones": {"type": "interval", "entries": AB}}})
TRACKS = "0\t1\tab\n1\t1\tend\n0\t0.25\ta\n0.25\t1\tb\n"


@pytest.mark.parametrize(
    ("use", "name", "content", "options"),
    [
        ("elan", "u.eaf", eaf(), {}),
        ("elan", "u.EAF", "\ufeff" + eaf(linked("u.mp4", "video/mp4", 0)), {"tier": 1}),
        ("mfa", "u.csv", CSV.replace("\n", "\r\r\n"), {}),
        ("mfa", "u.csv", CSV.replace(",", ";").replace(".", ","), {"tier": 2}),
        ("mfa", "u.csv", CSV + "0,1,z,phones,t\n", {"tier": "{speaker} - phones"}),
        ("mfa", "u.json", JSON, {}),
        ("audacity", "u.txt", "0.000000\t0.250000\ta\n\\\t-1.0\t900.5\n0.25\t1\tb\n", {}),
        ("audacity", "u.txt", "0,25\t1\tb\r\n0,5\t0,5\tpoint\r\n0\t0,25\ta\r\n", {}),
        ("audacity", "u.txt", TRACKS, {"track": 2}),
        ("audacity", "u.audacity.txt", "0\t0.28\ta\n0.25\t1\tb\n", {}),
        ("mfa", "u_aligned.json", JSON, {}),
        ("buckeye", "u.phones", "comment é\n#\n.25 122 a\n1 122 b\n".encode("latin-1"), {}),
    ],
)
def test_forms_of_the_same_labels(use, name, content, options):
    write(name, content)
    assert read(use, **options) == [AB]


def test_elan_times_follow_the_audios_offset():
    write("u.eaf", eaf(linked("u.mp4", "video/mp4", 90) + linked("v.wav", "audio/x-wav", 500)))
    assert read("elan", tier="gloss") == [[(0.5, 0.75, "<é"), (0.75, 1.5, "")]]


@pytest.mark.parametrize(
    ("use", "name", "content", "options", "message"),
    [
        ("elan", "u.eaf", eaf(), {"tier": "parts"}, "no times of their own"),
        ("elan", "u.eaf", eaf(), {"tier": "loose"}, "no times of their own"),
        ("elan", "u.eaf", eaf(), {"tier": "glos"}, "Did you mean 'gloss'"),
        ("elan", "u.eaf", eaf()[:-30], {}, "not valid XML"),
        ("elan", "u.eaf", eaf().replace('"250"', '"x"'), {}, "no number"),
        ("elan", "u.eaf", eaf(linked("a", "audio", 0) + linked("b", "audio", 9)), {}, "offsets"),
        ("mfa", "u.csv", CSV + ",1,b,phones,s\n", {}, "line 5: begin is empty"),
        ("mfa", "u.json", JSON[:-3], {}, "line 1: not JSON"),
        ("mfa", "u.json", '{"tiers": [1]}', {}, "not the Montreal"),
        ("audacity", "u.txt", TRACKS, {}, "2 label tracks that overlap. Set 'track'"),
        ("audacity", "u.txt", TRACKS, {"track": 3}, "no track 3"),
        ("audacity", "u_2.txt", TRACKS, {}, "nothing in .* is named after 'u'"),
        ("audacity", "u.txt", "0.5\t0.5\ta\n", {}, "only point labels"),
        ("audacity", "u.txt", "Just some words\n", {}, "line 1: expected 'start end label'"),
    ],
)
def test_bad_files_get_a_message(use, name, content, options, message):
    write(name, content)
    with pytest.raises(InputError, match=message):
        read(use, **options)
