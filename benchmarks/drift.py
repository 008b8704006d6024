"""Whether `approximate` misses a value: whole runs in bfloat16 beside whole runs in float32.

python benchmarks/drift.py LIBRISPEECH PHONES.ctm.gz [--per-speaker N] [--model NAME] [--imitate]
"""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
from imitation import imitated_bfloat16

import s3geom
from s3geom.results.drift import TOLERANCE


def compare(reduced: s3geom.Results, exact: s3geom.Results) -> pd.DataFrame:
    """A row for each value, with how far it is off, its bound, and whether it was marked."""
    table = reduced.table.assign(off=(reduced.table["value"] - exact.table["value"]).abs())
    bounds = {metric: reduced.precision_bounds(metric) for metric in reduced.run["metrics"]}
    table["bound"] = [
        bounds[row.metric].get((row.upstream, row.layer)) for row in table.itertuples()
    ]
    table["marked"] = table["status"].str.contains("approximate")
    table["too_far"] = table["off"] > TOLERANCE
    table["missed"] = table["too_far"] & ~table["marked"]
    table["past_bound"] = table["off"] > table["bound"]
    return table


def print_counts(table: pd.DataFrame) -> None:
    counted = ["too_far", "marked", "missed", "past_bound"]
    by_metric = table.groupby("metric", sort=False)
    print(by_metric[counted].sum().join(by_metric["off"].max()).to_string())
    print(f"{len(table)} values:", table[counted].sum().to_dict())
    print(f"an unmarked value is off by at most {table['off'][~table['marked']].max():.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("ctm", type=Path)
    parser.add_argument("--per-speaker", type=int)
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--layers", type=int, nargs="+")
    parser.add_argument("--precision", default="bfloat16")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--imitate", action="store_true", help="for a CPU without bfloat16")
    options = parser.parse_args()
    upstream = {"use": "huggingface", "model": options.model, "layers": options.layers}
    runs = []
    with tempfile.TemporaryDirectory() as cache:
        for precision in (options.precision, "float32"):
            changes = {
                "corpus.root": str(options.root.resolve()),
                "corpus.max_per_speaker": options.per_speaker,
                "labels.phone": {"use": "ctm", "path": str(options.ctm.resolve())},
                "upstreams": {"model": upstream | {"precision": precision}},
            }
            with imitated_bfloat16() if options.imitate else nullcontext():
                runs.append(s3geom.run("paper", set=changes, cache=cache, device=options.device))
            print(precision, runs[-1].run["timings"])
    print_counts(compare(*runs))


if __name__ == "__main__":
    main()
