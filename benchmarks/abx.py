"""ABX within and across speakers on one layer: s3geom beside fastabx, in time and peak memory.

python benchmarks/abx.py --fastabx PYTHON corpus.root=LIBRISPEECH [key.path=value]...

The other arguments change paper.yaml. The frames are those of wav2vec2's layer 6, and come from
the cache if a run has left them there. Each program is timed as a whole process that starts from
frames on disk. fastabx needs Python 3.12, so it has its own environment:

micromamba create -p ENV -c conda-forge python=3.12 pip pytorch-cpu
ENV/bin/pip install fastabx==0.10.0
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from processes import measure
from stand_in import StandIn

import s3geom
from s3geom_plugins.metrics.abx.items import items_of_label
from s3geom_plugins.metrics.abx.metric import Abx

FASTABX = """
import json, sys, time
import fastabx
folder, conditions = sys.argv[1], json.loads(sys.argv[2])
frequency = open(f"{folder}/rate").read()
for options in conditions:
    started = time.perf_counter()
    error = fastabx.zerospeech_abx(
        f"{folder}/items.item", folder, frequency=frequency, device="cpu", progress=False,
        speaker=options["speaker"], context=options["context"],
        max_size_group=options["max_group"], max_x_across=options["max_x_across"],
    )
    seconds = time.perf_counter() - started
    print(f"  fastabx {options['speaker']}: {error:.6f} in {seconds:.1f} s", file=sys.stderr)
"""
NOT_CACHED = s3geom.Result(None, status=["failed"], message="on purpose")


class Export(s3geom.Metric):
    """Writes each utterance's frames, and an item file that gives fastabx the same items."""

    needs = s3geom.Needs(frames=True, statistics=False)
    folder: str | None
    span: str

    def compute(self, layer):
        import torch

        if self.folder is None:
            return NOT_CACHED
        frames, utterances, folder = layer.frames, layer.dataset.utterances, Path(self.folder)
        begins = np.searchsorted(frames.utterances, np.arange(len(utterances) + 1))
        for numbers in np.array_split(np.arange(len(utterances)), len(frames) // 100_000 + 1):
            x = frames.array(np.arange(begins[numbers[0]], begins[numbers[-1] + 1]))
            parts = np.split(x, begins[numbers[1:]] - begins[numbers[0]])
            for number, part in zip(numbers, parts, strict=True):
                torch.save(torch.tensor(part), folder / f"{utterances[number].id}.pt")
        items, rate = items_of_label(layer.dataset, "phone", self.span), frames.framing.rate
        lines = ["#file onset offset #phone prev-phone next-phone speaker"]
        for i, (first, stop) in enumerate(zip(*items.rows(frames), strict=True)):
            if first < stop:
                number = frames.utterances[first]
                onset, offset = (np.array([first, stop]) - begins[number]) / rate
                phones = items.phones[i], *divmod(items.contexts[i], len(items.classes))
                names = " ".join(f"p{phone}" for phone in phones)
                utterance = utterances[number]
                lines.append(f"{utterance.id} {onset:.4f} {offset:.4f} {names} {utterance.speaker}")
        (folder / "items.item").write_text("\n".join(lines) + "\n")
        (folder / "rate").write_text(f"{rate:g}")
        print(f"{len(lines) - 1:,} items, {layer.width} wide at {rate:g} Hz", file=sys.stderr)
        return NOT_CACHED


class TimedAbx(Abx):
    """Prints the value and the time that it took."""

    def compute(self, layer):
        started, processor = time.perf_counter(), time.process_time()
        result = super().compute(layer)
        seconds, processor = time.perf_counter() - started, time.process_time() - processor
        plain = result.details.get("zerospeech_weighting", result.value)
        print(
            f"  s3geom {self.speaker}: {result.value:.6f} (ZeroSpeech's weighting {plain:.6f}) in "
            f"{seconds:.1f} s, {processor:.1f} s of CPU",
            file=sys.stderr,
        )
        return NOT_CACHED


def run_recipe(changes):
    results = s3geom.run(
        "paper", set=changes, device="cpu", plugins=[StandIn, Export, TimedAbx], quiet=True
    )
    if {entry["message"] for entry in results.run["details"]} != {NOT_CACHED.message}:
        raise SystemExit(json.dumps([results.run["upstreams"], results.run["details"]], indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--fastabx", metavar="PYTHON", help="the Python that has it; without it, s3geom runs alone")
    add("--no-limits", action="store_true")
    add("--context", choices=["within", "any"], default="within", help="any takes single phones")
    add("--stand-in", type=int, metavar="HZ", help="take cheap 768-wide frames at this rate")
    add("--small", action="store_true", help="take 8 utterances of each speaker")
    add("changes", nargs="*", metavar="key.path=value")
    given = parser.parse_args()

    span = "triphone" if given.context == "within" else "phone"
    group, speakers = (None, None) if given.no_limits else (10, 5)
    shared = {"context": given.context, "span": span, "max_group": group, "max_x_across": speakers}
    conditions = [{"speaker": speaker, **shared} for speaker in ("within", "across")]
    upstreams = {"wav2vec2": {"layers": [6]}}
    if given.stand_in:
        upstreams = {"stand_in": {"rate": given.stand_in}}
    changes = [f"upstreams={json.dumps(upstreams)}", "correlations=[]", *given.changes]
    changes += ["corpus.max_per_speaker=8"] * given.small

    def run(metrics):
        return measure(__file__, "--run", *changes, f"metrics={json.dumps(metrics)}")

    with tempfile.TemporaryDirectory() as folder:
        export = {"folder": folder if given.fastabx else None, "span": span}
        run({"export": export})  # which also fills the cache
        ours = run({c["speaker"]: {"use": "timed_abx", "label": "phone", **c} for c in conditions})
        print(f"s3geom: {ours.seconds:.1f} s, {ours.peak_gb:.2f} GB", flush=True)
        if given.fastabx:
            theirs = measure("-c", FASTABX, folder, json.dumps(conditions), python=given.fastabx)
            print(f"fastabx: {theirs.seconds:.1f} s, {theirs.peak_gb:.2f} GB")
            print(f"s3geom is {theirs.seconds / ours.seconds:.1f} times as fast")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run_recipe(sys.argv[2:])
    else:
        main()
