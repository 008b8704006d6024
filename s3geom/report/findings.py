"""The sentences that open the report, generated from the numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from math import comb

from s3geom.base.errors import some
from s3geom.contract.metric import Scale
from s3geom.report.layer_plots import CENTROIDS
from s3geom.report.ranking import LEVEL, Ranking, rankings
from s3geom.report.view import Point, View, shown
from s3geom.results.differences import Place

FLAGS = {
    "failed": "failed, and has no value,",
    "undefined": "is undefined",
    "unconverged": "did not converge",
    "leaky": "has a leaky split, which flatters it,",
    "capped": "is capped by test classes that training never saw,",
}
MOST_FINDINGS = 3  # lines for one metric
_SIDES = {  # of chance, by the metric's better direction
    "higher": {"above": "better than", "below": "worse than"},
    "lower": {"below": "better than", "above": "worse than"},
    None: {"above": "above", "below": "below"},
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
            places = [
                (name, point.x)
                for name in view.upstreams
                for point in view.points.get((name, metric), [])
                if flag in point.status.split()
            ]
            if places:
                reason = messages.get((*places[0], metric))
                first = " First reason: " if len(places) > 1 else " Reason: "
                rows = sum(len(view.points.get((name, metric), [])) for name in view.upstreams)
                at = "every layer" if len(places) == rows > 1 else where(places, view.labels)
                yield f"{title} {predicate} for {at}.{first + reason if reason else ''}"
    for metric, title in view.titles.items():
        absent = [view.labels[name] for name in view.upstreams if (name, metric) not in view.points]
        if absent:
            yield f"{title} was not measured for {some(absent, 9)}."


def highlights(view: View) -> Iterator[str]:
    """What the numbers show: best layers, the metrics' own findings, correlations and chance."""
    ranked = rankings(view)
    for metric, ranking in ranked.items():
        sentences = [*_best_layer(view, metric, ranking), *_order(view, metric, ranking)]
        yield " ".join([*sentences, *_against_chance(view, metric, "The value")])
    if any(ranking.comparisons for ranking in ranked.values()):
        yield (
            f"Layers and models are told apart by paired tests at the {LEVEL:.0%} level, with "
            "Holm's correction for all of a metric's pairs of layers. That allows for the best "
            "having been picked from the same data."
        )
    yield from stated(view)
    yield from _strongest_correlations(view)
    for metric in view.metrics:
        if metric not in ranked:
            yield from _against_chance(view, metric, view.titles[metric])


def stated(view: View) -> Iterator[str]:
    """The metrics' own findings, after the layers that gave them: one for each model at most."""
    sources: dict[str, list[str]] = {}
    for metric, title in view.titles.items():
        said = {
            (entry["upstream"], entry["layer"]): entry["finding"]
            for entry in view.run["details"]
            if entry["metric"] == metric and entry["finding"]
        }
        leading = _leading_findings(view, metric, said)
        unlisted = len(set(said.values())) - len(leading)
        for number, (line, places) in enumerate(leading.items(), 1):
            if unlisted and number == len(leading):
                line += f" Other layers' findings ({unlisted}) are under the report's table."
            sources.setdefault(line, []).append(f"{title} ({where(places, view.labels)})")
    for line, named in sources.items():
        yield f"{' and '.join(named)}: {line}"


def _leading_findings(view: View, metric: str, said: dict[Place, str]) -> dict[str, list[Place]]:
    """The finding of each model's best layer or, where no layer is best, its commonest."""
    best_first = view.ranked(metric, view.upstreams)
    ranks = {(name, point.x): rank for rank, (name, point) in enumerate(best_first)}
    counts = Counter((name, sentence) for (name, _), sentence in said.items())

    def precedence(place: Place) -> tuple[int, int]:
        return ranks.get(place, len(ranks)), -counts[place[0], said[place]]

    by_model: dict[str, str] = {}
    for place in sorted(said, key=precedence):
        by_model.setdefault(place[0], said[place])
    sentences = list(dict.fromkeys(by_model.values()))[:MOST_FINDINGS]
    return {
        sentence: [place for place in said if said[place] == sentence == by_model[place[0]]]
        for sentence in sentences
    }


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
                f"{view.titles[metric]} {_amount(sum(each) / len(each), view.scales[metric])}"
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


def where(places: Iterable[Place], labels: Mapping[str, str] | None = None) -> str:
    """The places in words, with consecutive layers as ranges. ``labels`` renames upstreams."""
    layers: dict[str, list[int]] = {}
    for name, layer in places:
        layers.setdefault(labels[name] if labels else name, []).append(layer)
    parts = []
    for name, numbers in layers.items():
        consecutive = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
        runs = [[layer for _, layer in run] for _, run in consecutive]
        spans = ", ".join(f"{r[0]}–{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs)
        parts.append(f"{name} layer{'s' * (len(numbers) > 1)} {spans}")
    return "; ".join(parts[:9]) + (f" and {len(parts) - 9} more" if len(parts) > 9 else "")


def _advice(view: View, metric: str) -> Iterator[str]:
    """The commonest message on values that no flag draws attention to."""
    points = [(name, p) for name in view.upstreams for p in view.points.get((name, metric), [])]
    unflagged = {(name, point.x) for name, point in points if not point.status}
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


def _best_layer(view: View, metric: str, ranking: Ranking) -> Iterator[str]:
    scale, (name, layer) = view.scales[metric], ranking.best
    extreme = "highest" if scale.better == "higher" else "lowest"
    estimate = _estimate(ranking.models[name], scale)
    yield f"{view.titles[metric]} is {extreme} at {view.labels[name]} layer {layer}: {estimate}."
    if ranking.tied:
        rest = ", but can from the rest" if ranking.beaten and not ranking.untested else ""
        yield f"That layer cannot be told from {where(ranking.tied, view.labels)}{rest}."
    elif ranking.beaten:
        yield f"That layer can be told from every other{' tested' * bool(ranking.untested)}."
    if ranking.untested and (ranking.tied or ranking.beaten):
        yield f"It could not be paired with {where(ranking.untested, view.labels)}."
    elif ranking.untested and (name, layer, metric) in view.results.replicates:
        yield "It could not be paired with any other layer."
    elif ranking.untested:
        yield f"It has no replicates to test that by. {view.results.why_no_replicates()}"


def _order(view: View, metric: str, ranking: Ranking) -> Iterator[str]:
    if len(ranking.models) < 2:
        return
    models = (
        f"{view.labels[name]} (layer {point.x}: {_amount(point.value, view.scales[metric])})"
        for name, point in ranking.models.items()
    )
    yield f"At their best layers, the models come in the order {some(models, 9)}."
    unsettled = ranking.unsettled()
    if not unsettled:
        yield "Each can be told from those after it."
    elif len(unsettled) < comb(len(ranking.models), 2):
        pairs = (f"{view.labels[first]} and {view.labels[second]}" for first, second in unsettled)
        yield f"That order is not settled between {some(pairs, 6)}."
    elif ranking.comparisons:
        yield "No part of that order is settled."


def _against_chance(view: View, metric: str, subject: str) -> Iterator[str]:
    """The layers whose whole interval lies on one side of chance."""
    points = [(name, p) for name in view.upstreams for p in view.points.get((name, metric), [])]
    sides: dict[str, list[Place]] = {"above": [], "below": [], "around": []}
    for name, point in points:
        if point.low is not None and point.high is not None and point.chance is not None:
            is_below = point.high < point.chance
            side = "above" if point.low > point.chance else "below" if is_below else "around"
            sides[side].append((name, point.x))
    clauses = []
    for side, words in _SIDES[view.scales[metric].better].items():
        places = sides[side]
        if places:
            at = "every layer" if len(places) == len(points) > 1 else where(places, view.labels)
            clauses.append(f"{words} chance at {at}")
    if clauses:
        yield f"{subject} is {', and '.join(clauses)}, by its whole interval."
    elif sides["around"]:
        yield f"{subject} has no layer whose interval excludes chance."


def _amount(number: float | None, scale: Scale) -> str:
    return f"{shown(number)} {scale.unit}".strip()


def _estimate(point: Point, scale: Scale) -> str:
    extras = []
    if point.low is not None and point.high is not None:
        extras.append(f"95% interval {shown(point.low)} to {shown(point.high)}")
    if point.chance is not None:
        extras.append(f"chance {shown(point.chance)}")
    extras += point.status.split()
    return _amount(point.value, scale) + (f" ({'; '.join(extras)})" if extras else "")


def _strongest_correlations(view: View) -> Iterator[str]:
    defined = view.results.correlations.dropna(subset="rho")
    pooled = defined[defined["pooled"]].drop_duplicates(["x", "y", "members"])
    strongest = pooled.sort_values("rho", key=abs, ascending=False, kind="stable").head(3)
    for row in strongest.to_dict("records"):
        pool = "the trained models" if row["group"] == "trained" else "all models"
        if row["members"] in view.upstreams:
            pool = view.labels[row["members"]]
        flags = f"; includes {row['status'].replace(' ', ' and ')} values" if row["status"] else ""
        yield (
            f"{view.titles[row['x']]} against {view.titles[row['y']]} has Spearman's "
            f"ρ = {row['rho']:.2f} over {row['n']} layers of {pool} "
            f"(adjusted p = {row['p_holm']:.2g} if layers were independent{flags})."
        )
