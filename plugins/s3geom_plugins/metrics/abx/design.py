"""Which items are compared with which. Frames play no part in it.

A *group* is the items of one context, speaker and phone. A *panel* is the groups of one context
and speaker, which give a and b to a cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

BATCH_VALUES = 1 << 28  # the frames that are in memory at one time: a gigabyte
_X_FRAMES = 1024  # in one task, so that they stay in the processor's cache
_PRODUCT_VALUES = 1 << 23  # fewer x are taken if their product with the panel would pass this


@dataclass(frozen=True)
class Task:
    """One panel, and some of the items x that are compared with it."""

    speaker: int
    phones: np.ndarray
    """(groups,): the phone of each group of the panel."""
    items: np.ndarray
    """The panel's items, group after group."""
    bounds: np.ndarray
    """(groups + 1,): where each group begins in ``items``."""
    x: np.ndarray
    x_groups: np.ndarray
    """For each x, which of the panel's groups has its phone."""
    x_shares: np.ndarray
    """For each x, its share of its cells: one over the number of items in its own group."""
    x_weights: np.ndarray
    """For each x, how many speakers its own stands for. It is 1 unless speakers were drawn."""


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """``counts[i]`` consecutive integers from each ``starts[i]``, in one array."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def _bounds(*keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys begins, and then their length. Keys are not negative."""
    changes = np.any([np.diff(key, prepend=-1) != 0 for key in keys], axis=0)
    return np.append(np.flatnonzero(changes), len(keys[0]))


class Design:
    """The cells within speakers and, with ``across``, those across them too.

    The first are few and need the same frames, so one pass serves both. Limits are met by seeded
    draws, and the cells within speakers are the same with and without ``across``.

    The four arrays have an entry for each item. Items whose length in frames is 0 are left out.
    """

    def __init__(
        self,
        contexts: np.ndarray,
        speakers: np.ndarray,
        phones: np.ndarray,
        lengths: np.ndarray,
        *,
        across: bool,
        max_group: int | None,
        max_x_across: int | None,
        seed: int,
    ) -> None:
        self._lengths, self._across, self._max_x_across = lengths, across, max_x_across
        rng = np.random.default_rng(seed)
        order = np.lexsort((rng.permutation(len(phones)), phones, speakers, contexts))
        order = order[lengths[order] > 0]
        bounds = _bounds(contexts[order], speakers[order], phones[order])
        # From here on, arrays have an entry for each group.
        self._sizes = np.minimum(np.diff(bounds), max_group or len(order))
        self._starts = np.append(0, np.cumsum(self._sizes))
        self._contexts, self._speakers, self._phones = (
            key[order[bounds[:-1]]] for key in (contexts, speakers, phones)
        )
        self._turns = rng.permutation(len(self._sizes))
        self._panels = _bounds(self._contexts, self._speakers)
        counts = np.diff(self._panels)
        self._panel_of = np.repeat(np.arange(len(counts)), counts)
        self._has_b = counts[self._panel_of] > 1
        self.items = order[ranges(bounds[:-1], self._sizes)]
        """Those that were drawn, group after group."""

    def contrasts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The speaker, A and B of each ordered pair of groups that share a panel."""
        counts = np.diff(self._panels)[self._panel_of]
        a = np.repeat(np.arange(len(counts)), counts)
        b = ranges(self._panels[self._panel_of], counts)
        a, b = a[a != b], b[a != b]
        return self._speakers[a], self._phones[a], self._phones[b]

    def frame_pairs(self) -> float:
        """How many distances between frames the tasks take."""
        frames = np.diff(np.append(0.0, np.cumsum(self._lengths[self.items]))[self._starts])
        of_panels = np.bincount(self._panel_of, frames)
        return sum(float(of_panels[self._panel_of[a]] @ frames[x]) for a, x, _ in self._matches())

    def tasks(self) -> Iterator[Task]:
        """Every comparison, one context after another."""
        for a, x, weights in self._matches():
            sizes = self._sizes[x]
            items = self.items[ranges(self._starts[x], sizes)]
            a, shares, weights = (np.repeat(each, sizes) for each in (a, 1 / sizes, weights))
            for start, stop in pairwise(_bounds(self._panel_of[a])):
                part = slice(start, stop)
                yield from self._panel_tasks(a[part], items[part], shares[part], weights[part])

    def _panel_tasks(
        self, a: np.ndarray, x: np.ndarray, shares: np.ndarray, weights: np.ndarray
    ) -> Iterator[Task]:
        panel = self._panel_of[a[0]]
        first, stop = self._panels[panel : panel + 2]
        starts = self._starts[first : stop + 1]
        items = self.items[starts[0] : starts[-1]]
        most = min(_X_FRAMES, _PRODUCT_VALUES // self._lengths[items].sum() + 1)
        ends = np.cumsum(self._lengths[x])
        parts = ends[-1] // most + 1
        bounds = (0, len(x)) if parts == 1 else _bounds((ends - 1) * parts // ends[-1])
        shared = self._speakers[first], self._phones[first:stop], items, starts - starts[0]
        for i, j in pairwise(bounds):
            yield Task(*shared, x[i:j], a[i:j] - first, shares[i:j], weights[i:j])

    def _matches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each context: groups of a in order, the group of x that each meets, and weights."""
        for first, stop in pairwise(_bounds(self._contexts)):
            groups = np.arange(first, stop)
            a = groups[self._has_b[groups] & (self._sizes[groups] > 1)]
            matches = [(a, a, np.ones(len(a)))]
            if self._across:
                matches.append(self._matches_across(groups))
            a, x, weights = map(np.concatenate, zip(*matches, strict=True))
            order = np.argsort(a, kind="stable")
            yield a[order], x[order], weights[order]

    def _matches_across(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A phone's speakers stand in a random circle, and each takes its x from the next few.

        So each gets a uniform sample of the others, and all of them give x equally often.
        """
        order = np.lexsort((self._turns[groups], self._phones[groups]))
        circles = groups[order]
        places = np.argsort(order)
        bounds = _bounds(self._phones[circles])
        circle = np.searchsorted(bounds, places, side="right") - 1
        others = np.diff(bounds)[circle] - 1
        taken = np.minimum(others, self._max_x_across or len(groups)) * self._has_b[groups]
        a = np.repeat(np.arange(len(groups)), taken)
        begins = bounds[circle[a]]
        x = circles[begins + (ranges(places + 1, taken) - begins) % (others[a] + 1)]
        return groups[a], x, others[a] / taken[a]
