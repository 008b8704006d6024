"""The time of each metric on one layer 768 wide, and of getting that layer's frames back out.

python benchmarks/metrics.py LIBRISPEECH PHONES.ctm.gz [--per-speaker N]

The frames are a stand-in's, which need little encoding. Probes, ABX and the metrics of words and
numbers have benchmarks of their own.
"""

import argparse
import json
import tempfile
from pathlib import Path

from features import show

import s3geom

PAIR = {"of": "phone", "wrt": "speaker"}
METRICS = {
    "crv": PAIR,
    "crv_balanced": {"use": "crv", **PAIR, "balanced": True},
    "crv_pooled": {"use": "crv", **PAIR, "pool": "phone"},
    "cosines": PAIR,
    "principal_angles": PAIR,
    "frame_crv": {"label": "phone", "of": "AA", "wrt": "S"},
    "isoscore": {},
    "class_isoscore": {"label": "phone"},
    "effective_dim": {},
    "rankme": {},
    "few_shot": {"label": "phone"},
    "cka": {"upstream": "logmel"},
    "cca": {"label": "phone"},
    "kmeans_mi": {"label": "phone"},
}
EXTRACT = "import s3geom, sys; s3geom.extract(sys.argv[1], upstream='stand_in', {})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("ctm", type=Path)
    parser.add_argument("--per-speaker", type=int)
    options = parser.parse_args()
    corpus = {"use": "librispeech", "subset": "dev-clean", "root": str(options.root.resolve())}
    study = {
        "plugins": [str(Path(__file__).resolve().with_name("stand_in.py"))],
        "corpus": corpus | {"max_per_speaker": options.per_speaker},
        "labels": {
            "speaker": {"use": "metadata", "field": "speaker"},
            "phone": {"use": "ctm", "path": str(options.ctm.resolve())},
        },
        "upstreams": {"stand_in": {}, "logmel": {}},
        "metrics": METRICS,
    }
    with tempfile.TemporaryDirectory() as folder:
        recipe, cache = Path(folder, "study.yaml"), f"{folder}/cache"
        recipe.write_text(json.dumps(study))

        def command(title: str, *arguments: object) -> None:
            shared = recipe, "--only", "stand_in", "--cache", cache, "--out", f"{folder}/{title}"
            show(title, "-m", "s3geom", *arguments, *shared)

        command("s3geom run", "run")
        for stage, seconds in s3geom.Results.load(f"{folder}/s3geom run").run["timings"].items():
            print(f"  {stage:58}{seconds:8.1f} s")
        command("s3geom run, again", "run")
        for pool in ("None", "'phone'", "'utterance'"):
            call = EXTRACT.format(f"pool={pool}, cache=sys.argv[2], quiet=True")
            show(f"s3geom.extract, pool={pool}", "-c", call, recipe, cache)
        command("s3geom export", "export")
        command("s3geom export, collapsed", "export", "--collapse=speaker", "--directions=15")


if __name__ == "__main__":
    main()
