"""Layerwise probing accuracy, orthogonality and isotropy of speech models.

Every public name is imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from s3geom.base.version import VERSION

if TYPE_CHECKING:
    from s3geom import testing as testing
    from s3geom.base.digests import digest as digest
    from s3geom.base.errors import InputError as InputError
    from s3geom.base.errors import UnavailableError as UnavailableError
    from s3geom.base.errors import UndefinedError as UndefinedError
    from s3geom.base.errors import some as some
    from s3geom.base.errors import unknown_name as unknown_name
    from s3geom.base.folders import walk as walk
    from s3geom.base.tables import Row as Row
    from s3geom.base.tables import Table as Table
    from s3geom.base.tables import read_table as read_table
    from s3geom.base.text import read_lines as read_lines
    from s3geom.base.text import read_text as read_text
    from s3geom.contract.collapse import check_directions as check_directions
    from s3geom.contract.collapse import leading_directions as leading_directions
    from s3geom.contract.collapse import project_out as project_out
    from s3geom.contract.context import Context as Context
    from s3geom.contract.contour import Contour as Contour
    from s3geom.contract.corpus import Corpus as Corpus
    from s3geom.contract.corpus import Utterance as Utterance
    from s3geom.contract.corpus import field_values as field_values
    from s3geom.contract.cost import Cost as Cost
    from s3geom.contract.dataset import UTTERANCE as UTTERANCE
    from s3geom.contract.dataset import Dataset as Dataset
    from s3geom.contract.frames import Frames as Frames
    from s3geom.contract.hookspecs import hookimpl as hookimpl
    from s3geom.contract.label_options import AnyLabelName as AnyLabelName
    from s3geom.contract.label_options import LabelName as LabelName
    from s3geom.contract.label_options import NumbersName as NumbersName
    from s3geom.contract.labels import Interval as Interval
    from s3geom.contract.labels import IntervalColumns as IntervalColumns
    from s3geom.contract.labels import LabelSource as LabelSource
    from s3geom.contract.labels import Missing as Missing
    from s3geom.contract.layer import Layer as Layer
    from s3geom.contract.metric import Metric as Metric
    from s3geom.contract.metric import Result as Result
    from s3geom.contract.metric import Scale as Scale
    from s3geom.contract.needs import Needs as Needs
    from s3geom.contract.options import NameOrPath as NameOrPath
    from s3geom.contract.options import Options as Options
    from s3geom.contract.python_objects import PythonObject as PythonObject
    from s3geom.contract.replicates import Replicates as Replicates
    from s3geom.contract.track import Track as Track
    from s3geom.contract.upstream import Encoder as Encoder
    from s3geom.contract.upstream import Kind as Kind
    from s3geom.contract.upstream import Shape as Shape
    from s3geom.contract.upstream import Upstream as Upstream
    from s3geom.contract.upstream import Weights as Weights
    from s3geom.data.audio import AudioInfo as AudioInfo
    from s3geom.data.audio import audio_info as audio_info
    from s3geom.data.audio import read_audio as read_audio
    from s3geom.extraction import Points as Points
    from s3geom.extraction import extract as extract
    from s3geom.numerics.framing import Framing as Framing
    from s3geom.numerics.geometry import Spectrum as Spectrum
    from s3geom.numerics.geometry import crv as crv
    from s3geom.numerics.geometry import isoscore as isoscore
    from s3geom.numerics.geometry import self_crv as self_crv
    from s3geom.numerics.moments import Cells as Cells
    from s3geom.numerics.probe.classifier import LinearProbe as LinearProbe
    from s3geom.numerics.products import gram as gram
    from s3geom.numerics.products import linear as linear
    from s3geom.numerics.torch_state import full_precision as full_precision
    from s3geom.numerics.torch_state import seeded as seeded
    from s3geom.report.results import Results as Results
    from s3geom.results.differences import Difference as Difference
    from s3geom.storage.cache import Cache as Cache
    from s3geom.storage.downloads import downloaded_sha256 as downloaded_sha256
    from s3geom.study import run as run

__version__ = VERSION

_EXPORTS = {
    "data.audio": ["AudioInfo", "audio_info", "read_audio"],
    "storage.cache": ["Cache"],
    "contract.collapse": ["check_directions", "leading_directions", "project_out"],
    "contract.context": ["Context"],
    "contract.corpus": ["Corpus", "Utterance", "field_values"],
    "contract.dataset": ["Dataset", "UTTERANCE"],
    "storage.downloads": ["downloaded_sha256"],
    "base.errors": ["InputError", "UnavailableError", "UndefinedError", "some", "unknown_name"],
    "base.digests": ["digest"],
    "base.folders": ["walk"],
    "contract.frames": ["Frames"],
    "numerics.framing": ["Framing"],
    "contract.hookspecs": ["hookimpl"],
    "contract.labels": ["Interval", "IntervalColumns", "LabelSource", "Missing"],
    "contract.layer": ["Layer"],
    "contract.label_options": ["AnyLabelName", "LabelName", "NumbersName"],
    "contract.contour": ["Contour"],
    "contract.track": ["Track"],
    "contract.metric": ["Metric", "Result", "Scale"],
    "contract.replicates": ["Replicates"],
    "results.differences": ["Difference"],
    "contract.cost": ["Cost"],
    "contract.needs": ["Needs"],
    "numerics.geometry": ["Spectrum", "crv", "isoscore", "self_crv"],
    "numerics.moments": ["Cells"],
    "numerics.probe.classifier": ["LinearProbe"],
    "numerics.products": ["gram", "linear"],
    "numerics.torch_state": ["full_precision", "seeded"],
    "contract.options": ["NameOrPath", "Options"],
    "contract.python_objects": ["PythonObject"],
    "report.results": ["Results"],
    "study": ["run"],
    "extraction": ["Points", "extract"],
    "base.tables": ["Row", "Table", "read_table"],
    "base.text": ["read_lines", "read_text"],
    "contract.upstream": ["Encoder", "Kind", "Shape", "Upstream", "Weights"],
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
