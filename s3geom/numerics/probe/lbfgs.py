"""Limited-memory BFGS on top of a preconditioner that may be replaced, and its line searches."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

import torch

from s3geom.numerics.probe.loss import Loss

Preconditioner = Callable[[torch.Tensor], torch.Tensor]

_HISTORY_VALUES = 1 << 24  # bounds the history of a large problem
_ROUNDING = 1e-6  # a relative rise that float32 alone can cause
_TRIALS = 20  # step lengths, before a direction is given up
_NEWTON_STEPS = 3  # on the classes' step lengths, or fewer once the next would add only
_NEGLIGIBLE = 0.05  # this share to the gain
_RIDGE = 1e-3  # of the lengths' curvature, without which it can be singular
_SHORTEST, _LONGEST = -1, 2  # one Newton step's change to a length


class Lbfgs(ABC):
    """Descent on a ``Loss``. Call ``precondition`` before the first ``step``."""

    def __init__(self, theta: torch.Tensor, value: float, gradient: torch.Tensor) -> None:
        self.theta, self.value, self._gradient = theta, value, gradient
        self.predicted_gain = torch.inf  # by the last direction's quadratic model
        # Each entry: a step s and the gradient's change y, scaled to s.y = 1.
        length = max(3, min(20, _HISTORY_VALUES // theta.numel()))
        self._history: deque[tuple[torch.Tensor, torch.Tensor]] = deque(maxlen=length)

    def precondition(self, inverse: Preconditioner, scale: float) -> None:
        """Go on from here with a new approximation to the inverse Hessian, times ``scale``."""
        self._inverse = inverse
        self._scale = self._least_scale = scale

    def step(self) -> bool:
        """Move downhill, usually for one pass over the rows. False if no step length does."""
        theta, gradient, direction = self.theta, self._gradient, self._direction()
        self.predicted_gain = abs(float(_dot(gradient, direction))) / 2
        if not self._move(direction):
            return False
        s, y = self.theta - theta, self._gradient - gradient
        sy = float(_dot(s, y))
        if sy > 0:
            self._history.append((s.mul_(sy**-0.5), y.mul_(sy**-0.5)))
        return True

    @abstractmethod
    def _move(self, direction: torch.Tensor) -> bool:
        """Go to a lower point. False if there is none along ``direction``."""

    def _direction(self) -> torch.Tensor:
        rest, shares = -self._gradient, []
        for s, y in reversed(self._history):
            shares.append(_dot(s, rest))
            rest.addcmul_(y, shares[-1], value=-1)
        direction = self._inverse(rest) * self._scale
        for s, y in self._history:
            direction.addcmul_(s, shares.pop() - _dot(y, direction))
        return direction


class WholeSteps(Lbfgs):
    """Takes each whole step, unless the loss rises. It keeps no logits, so any size will do."""

    def __init__(self, loss: Loss, theta: torch.Tensor) -> None:
        super().__init__(theta, *loss(theta))
        self._loss = loss

    def _move(self, direction: torch.Tensor) -> bool:
        length = 1.0
        for _ in range(_TRIALS):
            theta = self.theta + length * direction
            value, gradient = self._loss(theta)
            if value <= self.value * (1 + _ROUNDING):
                self._rescale(theta - self.theta, gradient - self._gradient, length)
                self.theta, self.value, self._gradient = theta, value, gradient
                return True
            gain = length * self.predicted_gain
            length *= max(0.1, gain / (value - self.value + 2 * gain))
        return False

    def _rescale(self, s: torch.Tensor, y: torch.Tensor, length: float) -> None:
        # The usual scale collapses when a few rows stiffen one rare class, and stalls all the
        # others. So it counts only as far as steps have really had to be shortened.
        self._least_scale *= length
        sy, yh = torch.stack([_dot(s, y), _dot(y, self._inverse(y))]).tolist()
        if sy > 0 and yh > 0:
            self._scale = max(sy / yh, self._least_scale)


class ClassSteps(Lbfgs):
    """Gives each class the step length that suits it, so that one stiff class stalls no other.

    It keeps the logits of all the rows. They are linear in the lengths, so a trial costs no pass.
    """

    def __init__(self, loss: Loss, theta: torch.Tensor) -> None:
        self._loss, self._logits = loss, loss.logits(theta)
        super().__init__(theta, loss.value_at(theta, self._logits), loss.gradient_at(theta))

    def _move(self, direction: torch.Tensor) -> bool:
        change, start = self._loss.logits(direction), self.value
        for newton_step in range(_NEWTON_STEPS):
            lengths, gain = self._newton_lengths(direction, change)
            if newton_step and gain <= _NEGLIGIBLE * (start - self.value):
                break
            for _ in range(_TRIALS):
                theta = self.theta.addcmul(lengths[:, None], direction)
                theta -= theta.mean(0)  # which changes no probability
                logits = self._logits.addcmul(lengths[:, None], change)
                value = self._loss.value_at(theta, logits)
                if value <= self.value * (1 + _ROUNDING):
                    break
                lengths /= 2
            else:
                return False
            self.theta, self.value, self._logits = theta, value, logits
        self._gradient = self._loss.gradient_at(self.theta)
        return True

    def _newton_lengths(
        self, direction: torch.Tensor, change: torch.Tensor
    ) -> tuple[torch.Tensor, float]:
        """Newton's step in the classes' lengths, and its predicted gain."""
        loss, slopes = self._loss, direction[:, :-1]
        gradient, hessian = loss.derivatives_along(change)
        gradient += (slopes * self.theta[:, :-1]) @ loss.penalty
        hessian.diagonal().add_(slopes.square() @ loss.penalty).mul_(1 + _RIDGE).add_(1e-30)
        gradient, hessian = gradient.cpu().double(), hessian.cpu().double()
        lengths = -torch.linalg.solve(hessian, gradient)
        bounded = lengths.clamp(_SHORTEST, _LONGEST)
        if gradient @ bounded >= 0:  # no longer downhill
            bounded = lengths / lengths.abs().max().clamp(min=1)
        return bounded.to(direction), -float(gradient @ lengths) / 2


def _dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a.flatten() @ b.flatten()
