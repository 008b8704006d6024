"""The time and memory of the other features, through the command line and through Python.

python benchmarks/features.py LIBRISPEECH PHONES.ctm.gz RESULTS_FOLDER... [--times 1 37]

Each line is a new process, imports included. 37 times dev-clean is 100,011 utterances.
"""

import argparse
import tempfile
from pathlib import Path

from processes import as_options, measure
from scale import write_copies

import s3geom
from s3geom.recipe.building import load_recipe

POINTS = "import numpy as np, s3geom; x = np.random.default_rng(0).random(({}, 768), np.float32)"
REDRAW = "import s3geom, sys; s3geom.Results.load(sys.argv[1]).save(sys.argv[2])"


def show(name: str, *arguments: object) -> None:
    cost = measure(*arguments)
    print(f"{name:60}{cost.seconds:8.1f} s{cost.peak_gb:7.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("ctm", type=Path)
    parser.add_argument("results", type=Path, nargs="*")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 37])
    options = parser.parse_args()
    show("s3geom --help", "-m", "s3geom", "--help")
    show("s3geom plugins", "-m", "s3geom", "plugins")
    show("crv of 40 points", "-c", POINTS.format(80) + "; s3geom.crv(x[:40], x[40:])")
    show("isoscore of 500,000 points", "-c", POINTS.format(500_000) + "; s3geom.isoscore(x)")
    utterances = load_recipe("paper", {"corpus.root": str(options.root)}).corpus.select(
        s3geom.Context()
    )
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        for number, results in enumerate(options.results):
            name = f"{len(s3geom.Results.load(results).table)} values"
            out = work / f"report{number}"
            show(f"s3geom report, {name}", "-m", "s3geom", "report", results, "--out", out)
            show(f"Results.save, {name}", "-c", REDRAW, results, f"{out}-python")
        for times in options.times:
            changes = write_copies(utterances, options.ctm, times, work)
            command = ["-m", "s3geom", "check", "paper", "--only", "logmel", "--cache", work / "c"]
            command += as_options(changes)
            for state in ("first", "again"):
                show(f"s3geom check, {times * len(utterances):,} utterances, {state}", *command)
            least = Path(__file__).with_name("least_check.py")
            files = work / "manifest.csv", work / "phones.ctm", work / "c"
            show("  the least that it must do again", least, *files)


if __name__ == "__main__":
    main()
