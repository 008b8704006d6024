"""Importing transformers, and keeping it quiet."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from s3geom_plugins.upstreams.common.library_imports import import_torchaudio


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """The library, without its progress bars and reports."""
    import_torchaudio()
    import transformers
    from transformers.utils import logging

    with ExitStack() as undo, warnings.catch_warnings(action="ignore"):
        undo.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if logging.is_progress_bar_enabled():
            undo.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield transformers
