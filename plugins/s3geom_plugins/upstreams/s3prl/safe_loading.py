"""Stand-ins for the parts of S3PRL's loaders that download, run code or ignore missing weights."""

import ast
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

import torch

import s3geom
from s3geom_plugins.upstreams.common.checkpoints import fitting_state, read_torch, refuse_mismatch

_LONGEST = 1000  # items in a list that a checkpoint's setting spells out
_TRUST = "Set trust: true only if you know where the file came from."


@contextmanager
def downloads_from(files: Mapping[str, Path]) -> Iterator[None]:
    """Answer the imported families' requests for addresses with these files.

    Any other use of S3PRL's own downloader is refused.
    """
    from s3prl.util import download

    def refuse(target: Path | None, url: str, refresh: bool = False) -> NoReturn:
        raise s3geom.UnavailableError(
            f"S3PRL asks for {url} while it builds this model, and its downloader checks "
            "nothing. Download the file, and use the family's _local name with checkpoint."
        )

    def paths(*urls: str, **_: Any) -> str | list[str]:
        found = [str(files[url]) if url in files else refuse(None, url) for url in urls]
        return found if len(found) > 1 else found[0]

    with ExitStack() as patches:
        unused = Path(patches.enter_context(TemporaryDirectory()))
        patches.enter_context(patch.multiple(download, _download=refuse, _download_dir=unused))
        for module in _imported_modules().values():
            for name in vars(module).keys() & {"_urls_to_filepaths", "urls_to_filepaths"}:
                patches.enter_context(patch.object(module, name, paths))
        yield


def _imported_modules() -> dict[str, ModuleType]:
    modules = dict(sys.modules)
    return {name: modules[name] for name in modules if name.startswith("s3prl.upstream.")}


def torch_load(trust: bool) -> AbstractContextManager[Any]:
    """Let ``trust`` alone decide whether a checkpoint may hold Python objects.

    S3PRL leaves that to torch's default and environment, or in one family always allows it.
    """

    def load(file: Path, *_: Any, **__: Any) -> Any:
        return read_torch(file, trust=trust, remedy=f" {_TRUST}")

    return patch.object(torch, "load", load)


@contextmanager
def literal_settings() -> Iterator[None]:
    """Have the imported models parse a checkpoint's settings, where they would call ``eval``."""
    with ExitStack() as patches:
        for name, module in _imported_modules().items():
            # These three evaluate only text from S3PRL's own files.
            own_text = name.endswith((".expert", ".interfaces", "baseline.extracter"))
            if not own_text:
                patches.enter_context(patch.object(module, "eval", literal, create=True))
        yield


@contextmanager
def whole_weights(source: Path, keep_initial: bool) -> Iterator[None]:
    """Refuse a state dict that does not fit, even where S3PRL would not.

    With ``keep_initial``, check it and then load nothing, so that the model stays untrained.
    """
    load = torch.nn.Module.load_state_dict

    def checked(module: torch.nn.Module, state: Mapping[str, Any], strict: bool = True) -> Any:
        fitting = fitting_state(source, module, state)
        if strict:
            refuse_mismatch(source, unexpected=state.keys() - fitting.keys())
        return None if keep_initial else load(module, fitting)

    with patch.object(torch.nn.Module, "load_state_dict", checked):
        yield


def literal(text: str) -> Any:
    """The value of a setting such as ``[(512, 10, 5)] + [(512, 3, 2)] * 4``, without running it."""

    def value(node: ast.expr) -> Any:
        if not isinstance(node, ast.BinOp):
            return ast.literal_eval(node)
        match value(node.left), node.op, value(node.right):
            case list(left), ast.Add(), list(right):
                return left + right
            case (list(items), ast.Mult(), int(times)) | (int(times), ast.Mult(), list(items)):
                if len(items) * times <= _LONGEST:
                    return items * times
        raise ValueError(text)

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (ValueError, SyntaxError) as error:
        raise s3geom.InputError(
            f"the checkpoint has the setting {text!r}, which is code and not a list of numbers. "
            + _TRUST
        ) from error
