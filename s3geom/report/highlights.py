"""The sentences on what the numbers show: best layers, models' order, chance and correlations."""

from collections import Counter
from collections.abc import Iterator
from math import comb

from s3geom.base.errors import some
from s3geom.contract.metric import Scale
from s3geom.report.ranking import LEVEL, Ranking, rankings
from s3geom.report.view import Point, View
from s3geom.report.wording import amount, shown, where
from s3geom.results.differences import Place

MOST_FINDINGS = 3  # lines for one metric
_SIDES = {  # of chance, by the metric's better direction
    "higher": {"above": "better than", "below": "worse than"},
    "lower": {"below": "better than", "above": "worse than"},
    None: {"above": "above", "below": "below"},
}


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
        f"{view.labels[name]} (layer {point.x}: {amount(point.value, view.scales[metric])})"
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
    points = view.points_of(metric)
    sides: dict[str, list[Place]] = {"above": [], "below": [], "around": []}
    for place, point in points.items():
        if point.low is None or point.high is None or point.chance is None:
            continue
        if point.low > point.chance:
            sides["above"].append(place)
        elif point.high < point.chance:
            sides["below"].append(place)
        else:
            sides["around"].append(place)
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


def _estimate(point: Point, scale: Scale) -> str:
    extras = []
    if point.low is not None and point.high is not None:
        extras.append(f"95% interval {shown(point.low)} to {shown(point.high)}")
    if point.chance is not None:
        extras.append(f"chance {shown(point.chance)}")
    extras += point.status.split()
    return amount(point.value, scale) + (f" ({'; '.join(extras)})" if extras else "")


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
