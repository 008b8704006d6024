"""The sentences that qualify the numbers: what failed or was left out, and how others compare."""

from collections.abc import Iterator

from s3geom.base.errors import some
from s3geom.report.layer_plots import CENTROIDS
from s3geom.report.view import View
from s3geom.report.wording import amount, where
from s3geom.results.differences import Place

FLAGS = {
    "failed": "failed, and has no value,",
    "undefined": "is undefined",
    "unconverged": "did not converge",
    "leaky": "has a leaky split, which flatters it,",
    "capped": "is capped by test classes that training never saw,",
    "approximate": "is approximate, since 16 bits may have moved it by over 0.002,",
}


def problems(view: View) -> Iterator[str]:
    """Whatever is missing, or should not be taken at face value."""
    for name, about in view.run["upstreams"].items():
        if about["status"] != "ok":
            state = "is missing" if about["status"] == "missing" else "failed"
            yield f"{name} {state}: {about['message']}"
    messages = {(d["upstream"], d["layer"], d["metric"]): d["message"] for d in view.run["details"]}
    for flag, predicate in FLAGS.items():
        for metric, title in view.titles.items():
            points = view.points_of(metric)
            places = [place for place, point in points.items() if flag in point.status.split()]
            if places:
                reason = messages.get((*places[0], metric))
                first = " First reason: " if len(places) > 1 else " Reason: "
                at = "every layer" if len(places) == len(points) > 1 else where(places, view.labels)
                yield f"{title} {predicate} for {at}.{first + reason if reason else ''}"
    for metric, title in view.titles.items():
        absent = [view.labels[name] for name in view.upstreams if (name, metric) not in view.points]
        if absent:
            yield f"{title} was not measured for {some(absent, 9)}."


def remarks(view: View) -> Iterator[str]:
    """What was left out, and what the recipe's parts have to say."""
    yield from view.run["notes"]
    notes: dict[str, list[str]] = {}
    for name in view.upstreams:
        notes.setdefault(view.run["upstreams"][name]["note"], []).append(view.labels[name])
    yield from (f"{some(names)}: {note}" for note, names in notes.items() if note)
    data = view.run["data"]
    if data["left_out"]:
        yield f"Utterances left out: {len(data['left_out'])}. The provenance gives the reasons."
    if 0 < (data["stored_utterances"] or 0) < data["utterances"]:
        yield (
            f"Metrics that read frames, such as probes, used {data['stored_utterances']} of the "
            f"{data['utterances']} utterances."
        )
    for metric in view.metrics:
        yield from _advice(view, metric)
    yield from _rare_classes(view)


def _rare_classes(view: View) -> Iterator[str]:
    """The classes without a centroid, from the record that the host keeps of every label."""
    upstreams: dict[tuple[str, str], list[str]] = {}
    for entry in view.run["details"]:
        if entry["metric"].startswith(CENTROIDS) and entry["details"].get("dropped"):
            counts = (f"{name} ({frames})" for name, frames in entry["details"]["dropped"].items())
            label = entry["metric"].removeprefix(CENTROIDS)
            upstreams.setdefault((label, some(counts, 60)), []).append(entry["upstream"])
    for (label, classes), names in upstreams.items():
        yield (
            f"Centroids of {label} ({some(dict.fromkeys(map(view.labels.get, names)), 9)}): "
            f"left out for having too few frames: {classes}."
        )


def comparisons(view: View) -> Iterator[str]:
    """How each other run's file matches this run."""
    for other in view.comparisons:
        gaps: dict[str, list[float]] = {}
        for (name, metric), theirs in other.values.items():
            for layer, value in view.values(name, metric).items():
                if layer in theirs:
                    gaps.setdefault(metric, []).append(abs(value - theirs[layer][0]))
        if gaps:
            sizes = (
                f"{view.titles[metric]} {amount(sum(each) / len(each), view.scales[metric])}"
                for metric, each in gaps.items()
            )
            text = (
                f"{other.name} holds another run's values, matched by upstream and metric name "
                "alone: its data, splits, probe solver and preprocessing (such as normalising log "
                f"Mel) may differ. Mean absolute difference: {some(sizes, 30)}."
            )
        else:
            text = f"{other.name} has no upstream, layer and metric in common with this run."
        ours = [*view.upstreams, *view.metrics]
        named = dict.fromkeys(key[part] for part in (0, 1) for key in other.values)
        lacking = [name for name in ours if name not in named]
        extra = [name for name in named if name not in ours]
        if lacking:
            text += f" It has no {some(lacking, 16)}."
        if extra:
            text += f" This run has no {some(extra, 16)}."
        yield text


def _advice(view: View, metric: str) -> Iterator[str]:
    """The commonest message on values that no flag draws attention to."""
    points = view.points_of(metric)
    unflagged = {place for place, point in points.items() if not point.status}
    said: dict[str, list[Place]] = {}
    for entry in view.run["details"]:
        place = (entry["upstream"], entry["layer"])
        if entry["metric"] == metric and entry["message"] and place in unflagged:
            said.setdefault(entry["message"], []).append(place)
    if said:
        message, places = max(said.items(), key=lambda item: len(item[1]))
        at = "" if len(places) == len(points) else f" ({where(places, view.labels)})"
        more = " More messages are under the table." if len(said) > 1 else ""
        yield f"{view.titles[metric]}{at}: {message}{more}"
