"""The built-in label sources."""

import s3geom
from s3geom_plugins.labels.acoustic.source import Acoustic
from s3geom_plugins.labels.aligner.align import Align
from s3geom_plugins.labels.derived.source import Derived
from s3geom_plugins.labels.formats.audacity import Audacity
from s3geom_plugins.labels.formats.ctm import Ctm
from s3geom_plugins.labels.formats.elan import Elan
from s3geom_plugins.labels.formats.htk import Htk
from s3geom_plugins.labels.formats.mfa import Mfa
from s3geom_plugins.labels.formats.table import Table
from s3geom_plugins.labels.formats.textgrid import TextGrid
from s3geom_plugins.labels.formats.timit import Timit
from s3geom_plugins.labels.formats.xwaves import Buckeye, Festival
from s3geom_plugins.labels.metadata import Metadata


@s3geom.hookimpl
def s3geom_label_sources() -> dict[str, type[s3geom.LabelSource]]:
    return {
        "metadata": Metadata,
        "align": Align,
        "derived": Derived,
        "acoustic": Acoustic,
        "ctm": Ctm,
        "table": Table,
        "textgrid": TextGrid,
        "elan": Elan,
        "mfa": Mfa,
        "audacity": Audacity,
        "timit": Timit,
        "htk": Htk,
        "festival": Festival,
        "buckeye": Buckeye,
    }
