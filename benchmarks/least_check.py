"""The least that a warm `s3geom check` must do. It checks nothing. features.py times it.

    python benchmarks/least_check.py MANIFEST.csv PHONES.ctm CACHE

It starts the plugins, makes each Utterance, looks whether its file has changed, fills in its
fields, and loads the CTM's intervals from the cache.
"""

import csv
import gc
import sys
from dataclasses import replace
from pathlib import Path

import s3geom
from s3geom.recipe.building import load_recipe
from s3geom_plugins.labels.formats import ctm, parsed

if __name__ == "__main__":
    gc.disable()
    manifest, phones, cache = map(Path, sys.argv[1:])
    load_recipe("paper", only=["logmel"])
    _, *rows = csv.reader(manifest.read_text().splitlines())
    listed = [s3geom.Utterance(name, Path(path), speaker) for name, path, speaker, *_ in rows]
    filled = [replace(each, checksum=str(each.path.stat().st_ctime_ns)) for each in listed]
    parts = parsed.parsed_once(
        phones, lambda: ctm._parse_ctm(phones), ctm._CODE, s3geom.Cache(cache)
    )
    gc.freeze()
