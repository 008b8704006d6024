"""The paper's study of wav2vec2: s3geom beside the usual script, on the same data.

python benchmarks/study.py LIBRISPEECH PHONES.ctm.gz [--per-speaker N] [--layers 0 6 11]
                           [--precision bfloat16]

Both start cold, with the model downloaded and the alignment given. Linux or macOS.
"""

import argparse
import json
import tempfile
from pathlib import Path

from processes import Cost, as_options, measure

import s3geom
from s3geom.recipe.building import load_recipe

PROBES = ["phone_acc", "phone_acc_shared", "speaker_acc"]


def run_usual(changes: dict, work: Path) -> dict:
    """The usual script's costs and values. It runs once per folder and selection."""
    record = work / "baseline.json"
    usual = json.loads(record.read_text()) if record.exists() else None
    if usual and usual["changes"] == changes:
        print(f"The usual script's figures are those in {record}")
        return usual
    utterances = load_recipe("paper", changes).corpus.select(s3geom.Context())
    with tempfile.TemporaryDirectory(dir=work) as folder:
        listing = Path(folder, "list")
        listing.write_text("\n".join(str(utterance.path) for utterance in utterances))
        script, ctm = Path(__file__).with_name("usual.py"), changes["labels.phone"]["path"]
        cost = measure(script, listing, ctm, folder, *changes["upstreams.wav2vec2.layers"])
        usual = json.loads(Path(folder, "usual.json").read_text())
    usual |= {"cost": cost, "changes": changes}
    record.write_text(json.dumps(usual))
    return usual


def compare(usual: dict, work: Path, precision: str) -> None:
    command = ["-m", "s3geom", "run", "paper", "--only", "wav2vec2", "--device", "cpu"]
    command += ["--cache", work / "cache", *as_options(usual["changes"] | {"storage.cache_gb": 45})]
    command += as_options({"upstreams.wav2vec2.precision": precision})
    ours = measure(*command, "--out", work / "out")
    results = s3geom.Results.load(work / "out")
    command += ["--out", work / "again"]
    warm = measure(*command)
    extra = measure(*command, "--set=metrics.extra={use: cosines, of: phone, wrt: speaker}")

    timings, theirs = results.run["timings"], Cost(*usual["cost"])
    probes = {name: timings[f"metric {name}"] for name in PROBES}
    stages = {
        "encoding": timings["load wav2vec2"] + timings["encode wav2vec2"],
        "geometry": timings["measure wav2vec2"] - sum(probes.values()),
    } | probes
    print(f"{results.run['data']['hours']:.2f} hours")
    print(f"{'':20}{'usual':>10}{'s3geom':>10}{'ratio':>8}")
    rows = {f"{stage}, s": (usual["seconds"][stage], stages[stage]) for stage in stages}
    rows["whole run, s"] = theirs.seconds, ours.seconds
    rows["peak, GB"] = theirs.peak_gb, ours.peak_gb
    for name, (a, b) in rows.items():
        print(f"{name:20}{a:10.2f}{b:10.2f}{a / b:8.2f}")
    print(f"warm rerun {warm.seconds:.1f} s; with one more centroid metric {extra.seconds:.1f} s")
    values = results.table.set_index(["layer", "metric"]).value
    gaps = [
        abs(found[name] - values[int(layer), name])
        for layer, found in usual["values"].items()
        for name in ("ph_ph", "ph_spk", "spk_ph", "spk_spk")
    ]
    print(f"largest difference in a CRV: {max(gaps):.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("ctm", type=Path)
    parser.add_argument("--per-speaker", type=int)
    parser.add_argument("--layers", type=int, nargs="+", default=list(range(13)))
    parser.add_argument("--precision", default="float32", help="or bfloat16, for s3geom alone")
    parser.add_argument("--scratch", help="a folder with 60 GB free, for all of dev-clean")
    parser.add_argument("--keep", action="store_true", help="keep the baseline in --scratch")
    options = parser.parse_args()
    changes = {
        "corpus.root": str(options.root),
        "corpus.max_per_speaker": options.per_speaker,
        "labels.phone": {"use": "ctm", "path": str(options.ctm)},
        "upstreams.wav2vec2.layers": options.layers,
    }
    if options.keep and not options.scratch:
        parser.error("--keep needs --scratch")
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        usual = run_usual(changes, Path(options.scratch if options.keep else folder))
        compare(usual, Path(folder), options.precision)


if __name__ == "__main__":
    main()
