"""A metric's best layer, the layers that cannot be told from it, and the order of the models.

The best layer is picked from the data, so any two layers might have ended up being compared.
Every claim therefore rests on p-values that are corrected for all the pairs of layers.
"""

from itertools import combinations

from s3geom.report.view import Point, View
from s3geom.results.differences import Place

LEVEL = 0.05
"""The most that a metric's findings risk of holding any false claim of a difference."""


class Ranking:
    """Of a metric that has a direction and at least one value."""

    def __init__(self, view: View, metric: str) -> None:
        ranked = view.ranked(metric, view.upstreams)
        self._places = [(name, point.x) for name, point in ranked]
        self.best = self._places[0]
        self.models: dict[str, Point] = {}
        """Each upstream's best layer, from the best upstream to the worst."""
        for name, point in ranked:
            self.models.setdefault(name, point)
        pairs = view.results.differences(metric)
        self.comparisons = int(pairs["p_holm"].count()) // 2
        best_layers = {name: point.x for name, point in self.models.items()}
        rows = pairs[pairs["layer"] == pairs["upstream"].map(best_layers)].dropna(subset="p_holm")
        columns = ["upstream", "other_upstream", "other_layer", "p_holm"]
        self._p = {(name, (other, layer)): p for name, other, layer, p in rows[columns].values}
        """By model, and by the layer that the model's best was tested against."""
        winner, others = self.best[0], self._places[1:]
        self.untested = [place for place in others if (winner, place) not in self._p]
        """The layers that cannot be paired with the best."""
        self.beaten = [place for place in others if self._is_told_from(winner, place)]
        self.tied = [place for place in others if self._p.get((winner, place), 0) > LEVEL]
        """The layers that were tested against the best, and cannot be told from it."""

    def _is_told_from(self, model: str, place: Place) -> bool:
        return self._p.get((model, place), 1) <= LEVEL

    def beats(self, model: str, other: str) -> bool:
        """Whether a model's best layer is told from every layer of a later model.

        It takes every layer, since that model's truly best one need not have scored highest.
        """
        return all(self._is_told_from(model, place) for place in self._places if place[0] == other)

    def unsettled(self) -> list[tuple[str, str]]:
        """The pairs of models whose order may be chance."""
        return [pair for pair in combinations(self.models, 2) if not self.beats(*pair)]

    def tiers(self) -> list[list[str]]:
        """The models in order, cut wherever all those before beat all those after."""
        names, unsettled = list(self.models), set(self.unsettled())
        tiers = [[names[0]]]
        for index in range(1, len(names)):
            if unsettled.isdisjoint((a, b) for a in names[:index] for b in names[index:]):
                tiers.append([])
            tiers[-1].append(names[index])
        return tiers


def rankings(view: View) -> dict[str, Ranking]:
    """For each metric that has a best layer."""
    ranked = [metric for metric in view.metrics if view.ranked(metric, view.upstreams)]
    return {metric: Ranking(view, metric) for metric in ranked}
