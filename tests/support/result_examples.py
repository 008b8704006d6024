"""Results objects for the tests of the folder and the report."""

import subprocess
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from s3geom import Results, Scale

CRVS = {
    "ph_spk": ("Ph\\Spk", "phone", "speaker"),
    "spk_ph": ("Spk\\Ph", "speaker", "phone"),
    "ph_ph": ("Ph\\Ph", "phone", "phone"),
    "spk_spk": ("Spk\\Spk", "speaker", "speaker"),
}
PAPER_UPSTREAMS = [
    *("hubert", "wav2vec2", "wavlm", "wavlm_plus", "data2vec", "cpc_big"),
    *("hubert_untrained", "cpc_untrained", "logmel"),
]
HOSTILE = [
    "</script><img src=x onerror=window.hacked=1>",
    '=HYPERLINK("x"),$\\bad{^_$ 5%&#~',
    "../Ü 日本",
    "_007",
]


def upstream(name, layers, **changes):
    kind = "baseline" if name == "logmel" else "untrained" if "untrained" in name else "trained"
    about = {"use": name, "kind": kind, "status": "ok", "message": "", "note": "", "source": {}}
    return about | {"key": name, "layers": list(layers), "frames": 900, "sweep": None} | changes


def metric(name):
    about = {"use": name, "title": name, "options": {}}
    scale = Scale(reading=f"How to read {name}.")
    if name in CRVS:
        title, of, wrt = CRVS[name]
        about |= {"use": "crv", "title": title, "options": {"of": of, "wrt": wrt}}
    elif "_acc" in name:
        label = name.split("_")[0]
        title = f"{label.title()} accuracy"
        about |= {"use": "probe", "title": title, "options": {"label": label}}
        scale = replace(scale, better="higher", least=0, most=1)
    elif name == "cosines":
        about |= {"options": {"of": "speaker", "wrt": "phone"}}
    return about | {"key": name, "checked": None, "at_default": None, "scale": asdict(scale)}


def record(table, pairs):
    layers = table.groupby("upstream", sort=False)["layer"].unique()
    data = {"digest": "d1", "corpus": "folder", "note": "", "utterances": 20, "speakers": 4}
    data |= {"hours": 0.1, "left_out": {}, "stored_utterances": 20, "labels": {}}
    return {
        "s3geom": "0.1.0",
        "created": "2027-01-01T00:00:00+00:00",
        "title": "example",
        "recipe": {"centroids": {"min_frames": 10}},
        "seed": 0,
        "versions": {"numpy": np.__version__},
        "device": "cpu",
        "timings": {"encoding": 1.5},
        "notes": [],
        "data": data,
        "upstreams": {name: upstream(name, values) for name, values in layers.items()},
        "metrics": {name: metric(name) for name in table["metric"].unique()},
        "correlations": pairs,
        "details": [],
    }


def geometry(key, points, classes):
    """The arrays of one layer, from each label's centroids."""
    arrays, axes, shares = {}, {}, {}
    for label in points:
        named = {"points": points[label], "classes": np.array(classes[label])}
        arrays[*key, f"centroids:{label}"] = named | {"counts": np.full(len(points[label]), 50)}
        _, s, v = np.linalg.svd(points[label] - points[label].mean(0), full_matrices=False)
        axes[label], shares[label] = v[:-1], s[:-1] ** 2 / (s**2).sum()
    for name, (_, of, wrt) in CRVS.items():
        removed = shares[of] @ (axes[of] @ axes[wrt].T) ** 2
        arrays[*key, name] = {
            "explained": np.r_[0, np.cumsum(shares[wrt])],
            "residual": np.r_[1, 1 - np.cumsum(removed)],
        }
    arrays[*key, "cosines"] = {"cosines": np.abs(axes["speaker"] @ axes["phone"].T)}
    return arrays


def example(upstreams=None, metrics=("phone_acc", "ph_spk"), classes="abcde", arrays=True):
    """Random values, which depend only on the row's names."""
    rows, stored = [], {}
    for name, layers in (upstreams or {"model": 4, "model_untrained": 3, "logmel": 1}).items():
        for layer in range(layers):
            for measure in metrics:
                value = np.random.default_rng([layer, *f"{name}{measure}".encode()]).uniform(
                    0.2, 0.9
                )
                rows.append([name, layer, measure, value, value - 0.03, value + 0.04, 0.1, ""])
            if arrays:
                rng = np.random.default_rng([layer, *name.encode()])
                points = {
                    label: rng.normal(size=(len(classes), 8)) for label in ("phone", "speaker")
                }
                stored |= geometry((name, layer), points, dict.fromkeys(points, tuple(classes)))
                counts = rng.integers(0, 9, (len(classes),) * 2) + 30 * np.eye(
                    len(classes), dtype=int
                )
                stored[name, layer, "phone_acc"] = {
                    "confusion": counts,
                    "classes": np.array(list(classes)),
                    "per_class": counts.diagonal() / counts.sum(1),
                }
    columns = ["upstream", "layer", "metric", "value", "low", "high", "chance", "status"]
    table = pd.DataFrame(rows, columns=columns)
    stored = {k: v for k, v in stored.items() if k[2] in metrics or k[2].startswith("centroids:")}
    pairs = [[metrics[1], metrics[0]]] if len(metrics) > 1 else []
    return Results(table, record(table, pairs), stored)


def published(shared):
    """The authors' 89 layers, with curves and matrices where they give the centroids."""
    table = pd.read_csv(shared / "published" / "results.csv")
    table = table.sort_values(
        "upstream", key=lambda names: names.map(PAPER_UPSTREAMS.index), kind="stable"
    )
    table["status"] = np.where(table["metric"].str.endswith("frame_split"), "leaky", "")
    phone, speaker = "phone_acc", "speaker_acc_frame_split"
    pairs = [["ph_ph", phone], ["ph_spk", phone], ["spk_spk", speaker], ["spk_ph", speaker]]
    run = record(table, [*pairs, ["isoscore", phone], ["isoscore", speaker]])
    run["metrics"]["cosines"] = metric("cosines")
    stems = {("cpc_big", layer): f"cpc_big_layer{layer}" for layer in range(1, 5)}
    stems |= {
        ("cpc_big", 0): "cpc_big_cnn",
        ("cpc_untrained", 2): "cpc_init",
        ("logmel", 0): "logmel",
    }
    arrays = {}
    with np.load(shared / "published" / "centroids.npz") as file:
        classes = {label: file[f"{label}s"].astype(str) for label in ("phone", "speaker")}
        for key, stem in stems.items():
            arrays |= geometry(key, {label: file[f"{stem}_{label}"] for label in classes}, classes)
    return Results(table, run, arrays)


def compiled_text(table, folder):
    """What LaTeX prints of a table, which must fit the page."""
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        + table
        + r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    assert b"Overfull" not in subprocess.check_output(command, cwd=folder)
    return subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder).decode()
