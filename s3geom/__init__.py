"""Layerwise probing accuracy, orthogonality and isotropy of speech models.

Every public name is imported on first use, so that the command line starts at once.
"""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s3geom import testing as testing
    from s3geom.audio import read_audio as read_audio
    from s3geom.cache import Cache as Cache
    from s3geom.context import Context as Context
    from s3geom.corpus import Corpus as Corpus
    from s3geom.corpus import Utterance as Utterance
    from s3geom.dataset import Dataset as Dataset
    from s3geom.downloads import downloaded_sha256 as downloaded_sha256
    from s3geom.errors import InputError as InputError
    from s3geom.errors import UnavailableError as UnavailableError
    from s3geom.errors import UndefinedError as UndefinedError
    from s3geom.errors import some as some
    from s3geom.errors import unknown_name as unknown_name
    from s3geom.fingerprint import digest as digest
    from s3geom.frames import Frames as Frames
    from s3geom.framing import Framing as Framing
    from s3geom.hookspecs import hookimpl as hookimpl
    from s3geom.labels import Interval as Interval
    from s3geom.labels import LabelSource as LabelSource
    from s3geom.labels import Missing as Missing
    from s3geom.layer import Layer as Layer
    from s3geom.metric import LabelName as LabelName
    from s3geom.metric import Metric as Metric
    from s3geom.metric import Needs as Needs
    from s3geom.metric import Result as Result
    from s3geom.numerics.geometry import Spectrum as Spectrum
    from s3geom.numerics.geometry import crv as crv
    from s3geom.numerics.geometry import isoscore as isoscore
    from s3geom.numerics.geometry import self_crv as self_crv
    from s3geom.numerics.moments import Cells as Cells
    from s3geom.numerics.probe import LinearProbe as LinearProbe
    from s3geom.numerics.products import linear as linear
    from s3geom.numerics.switches import seeded as seeded
    from s3geom.options import NameOrPath as NameOrPath
    from s3geom.options import Options as Options
    from s3geom.results import Results as Results
    from s3geom.study import run as run
    from s3geom.tables import Row as Row
    from s3geom.tables import read_table as read_table
    from s3geom.tables import read_text as read_text
    from s3geom.upstream import Encoder as Encoder
    from s3geom.upstream import Kind as Kind
    from s3geom.upstream import Shape as Shape
    from s3geom.upstream import Upstream as Upstream
    from s3geom.upstream import Weights as Weights

__version__ = "0.1.0"
_IMPORTED = time.time()  # no plugin's running code is older than this

_EXPORTS = {
    "audio": ["read_audio"],
    "cache": ["Cache"],
    "context": ["Context"],
    "corpus": ["Corpus", "Utterance"],
    "dataset": ["Dataset"],
    "downloads": ["downloaded_sha256"],
    "errors": ["InputError", "UnavailableError", "UndefinedError", "some", "unknown_name"],
    "fingerprint": ["digest"],
    "frames": ["Frames"],
    "framing": ["Framing"],
    "hookspecs": ["hookimpl"],
    "labels": ["Interval", "LabelSource", "Missing"],
    "layer": ["Layer"],
    "metric": ["LabelName", "Metric", "Needs", "Result"],
    "numerics.geometry": ["Spectrum", "crv", "isoscore", "self_crv"],
    "numerics.moments": ["Cells"],
    "numerics.probe": ["LinearProbe"],
    "numerics.products": ["linear"],
    "numerics.switches": ["seeded"],
    "options": ["NameOrPath", "Options"],
    "results": ["Results"],
    "study": ["run"],
    "tables": ["Row", "read_table", "read_text"],
    "upstream": ["Encoder", "Kind", "Shape", "Upstream", "Weights"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return import_module("s3geom.testing")
        if name not in _HOMES:
            raise AttributeError(f"module 's3geom' has no attribute '{name}'")
        globals()[name] = getattr(import_module(f"s3geom.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted([*__all__, "testing"])
