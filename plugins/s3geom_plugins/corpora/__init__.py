"""Built-in corpora."""

import s3geom
from s3geom_plugins.corpora.arctic import CmuArctic, L2Arctic
from s3geom_plugins.corpora.folder import Folder
from s3geom_plugins.corpora.kaldi import Kaldi
from s3geom_plugins.corpora.lhotse import Lhotse
from s3geom_plugins.corpora.librispeech import LibriSpeech
from s3geom_plugins.corpora.manifest import Manifest
from s3geom_plugins.corpora.timit import Timit
from s3geom_plugins.corpora.vctk import Vctk


@s3geom.hookimpl
def s3geom_corpora() -> dict[str, type[s3geom.Corpus]]:
    return {
        "librispeech": LibriSpeech,
        "folder": Folder,
        "manifest": Manifest,
        "kaldi": Kaldi,
        "lhotse": Lhotse,
        "timit": Timit,
        "vctk": Vctk,
        "cmu_arctic": CmuArctic,
        "l2_arctic": L2Arctic,
    }
