"""Measuring a model's hop from how many frames it gives."""

from bisect import bisect_right
from collections.abc import Callable


def hop_and_window(
    count: Callable[[int], int], start: int, check: int, longest_hop: int
) -> tuple[int, int] | None:
    """In samples, from the lengths above ``start`` at which one more frame appears.

    ``count`` gives the frames for a number of samples. Frame ``i`` appears with sample
    ``window + i * hop``, where ``window`` is what a frame covers less the padding at both ends.
    The result is None unless the last frame of ``check`` samples also appears just then, which it
    does not if the true hop is a fraction more or less.
    """

    def next_frame(samples: int) -> int:
        """The least length above ``samples`` that gives more frames."""
        lengths = range(samples, samples + longest_hop)
        return samples + bisect_right(lengths, count(samples), key=count)

    first = next_frame(start)
    hop = next_frame(first) - first
    window = first - (count(first) - 1) * hop
    last = check - (check - window) % hop
    lengths = start, first + hop, last - 1, last, check
    is_even = all(count(n) == (n - window) // hop + 1 for n in lengths)
    return (hop, window) if is_even else None
