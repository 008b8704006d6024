"""Running a model and catching the tensors that pass through its submodules, leaving no mark."""

import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

import s3geom


class Tap(NamedTuple):
    """A place in the forward pass at which a tensor can be read."""

    module: str
    """The submodule's name. The model's own is empty."""
    side: Literal["input", "output"]
    call: int = 0
    """How many times the submodule has run before."""


WAVEFORM = Tap("", "input")
Change = Callable[[Tensor], Tensor]
_CONTAINERS = {list, deque, set, dict, OrderedDict, defaultdict, Counter}


class _Finished(BaseException):
    """Ends a forward pass once it has given all that was asked for."""


class Tracer:
    """Calls a model on ``(1, samples)``, on the model's own device and in its own precision."""

    def __init__(self, model: nn.Module) -> None:
        self.modules: dict[str, nn.Module] = dict(model.named_modules())
        modules = self.modules.values()
        self._scripted = [each for each in modules if isinstance(each, torch.jit.ScriptModule)]
        self._states = [vars(each) for each in modules if each not in self._scripted]
        tensors = chain(model.parameters(), model.buffers())
        self._like = next((x for x in tensors if x.is_floating_point()), torch.zeros(0))

    def run(
        self,
        waveform: Tensor,
        taps: Collection[Tap] | None = None,
        changes: Mapping[Tap, Change] | None = None,
        seed: int = 0,
    ) -> dict[Tap, Tensor]:
        """The tensors at ``taps``, or at every tap, in the order in which they come.

        The pass ends after the last of them. ``changes`` replace tensors on their way.
        """
        found: dict[Tap, Tensor] = {}
        calls: Counter[tuple[str, str]] = Counter()
        replaced = changes or {}

        def visit(name: str, side: Any, *hook_arguments: Any) -> Any:
            tap, value = Tap(name, side, calls[name, side]), hook_arguments[-1]
            calls[name, side] += 1
            if tap in replaced:
                value = _with_first_changed(value, replaced[tap])
            tensor = _first_tensor(value)
            if tensor is not None and (taps is None or tap in taps):
                found[tap] = tensor.clone()  # since the next step may work in place
                if taps is not None and len(found) == len(taps):
                    raise _Finished
            return value

        names = self.modules if taps is None else {tap.module for tap in (*taps, *replaced)}
        with self._undisturbed(seed), suppress(_Finished):
            for name in names:
                module = self.modules[name]
                if not isinstance(module, torch.jit.ScriptModule):
                    module.register_forward_pre_hook(partial(visit, name, "input"))
                    module.register_forward_hook(partial(visit, name, "output"))
            self.modules[""](waveform.to(self._like, copy=True)[None])
        return found

    @contextmanager
    def _undisturbed(self, seed: int) -> Iterator[None]:
        """In evaluation mode. Attributes, hooks, buffers and random state are then put back.

        ``eval()`` is not called, since some models change their weights in it. Inference mode is
        left, since a tensor that a model caches in that mode could not be trained on afterwards.
        """
        device = str(self._like.device) if self._like.is_cuda else "cpu"
        with (
            torch.inference_mode(False),
            torch.no_grad(),
            s3geom.seeded(seed, device),
            ExitStack() as undo,
        ):
            if "torch._dynamo" in sys.modules:  # else nothing is compiled, and it is slow to import
                undo.enter_context(torch.compiler.set_stance("force_eager"))
            for module in self._scripted:  # of whose state only the mode is within reach
                undo.callback(setattr, module, "training", module.training)
                module.training = False
            _make_disposable(self._states, undo)
            yield


def _make_disposable(states: list[dict[str, Any]], undo: ExitStack) -> None:
    """Let a pass change these modules' attributes and buffers, until ``undo`` closes."""
    containers = states + [
        x
        for state in states
        for name, x in state.items()
        if "_hooks" not in name and type(x) in _CONTAINERS
    ]
    undo.callback(_refill, containers, [container.copy() for container in containers])
    for state in states:
        state["training"] = False
        for name, buffer in state["_buffers"].items():
            state["_buffers"][name] = None if buffer is None else buffer.clone()
        # Copies, so that a hook that removes itself, as a lazy module's does, stays removed.
        for hooks in ("_forward_pre_hooks", "_forward_hooks"):
            state[hooks] = state[hooks].copy()


def _refill(containers: list[Any], contents: list[Any]) -> None:
    """In place, since a hook or another module may hold the same container."""
    for container, items in zip(containers, contents, strict=True):
        container.clear()
        if items:
            (container.extend if type(container) in (list, deque) else container.update)(items)


def _first_tensor(value: Any) -> Tensor | None:
    """A tensor itself, or the first one in a tuple, list or dict."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return next((x for x in map(_first_tensor, value) if x is not None), None)
    return value if isinstance(value, Tensor) and not value.is_nested else None


def _with_first_changed(value: Any, change: Change) -> Any:
    """A tensor after the change, or a tuple or list that begins with one. Else it is as it was."""
    if type(value) in (tuple, list):
        return type(value)([_with_first_changed(value[0], change), *value[1:]])
    return change(value) if isinstance(value, Tensor) else value
