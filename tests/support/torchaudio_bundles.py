"""Small stand-ins for torchaudio's bundles."""

from dataclasses import replace

from s3geom_plugins.upstreams.common.library_imports import import_torchaudio
from s3geom_plugins.upstreams.torchaudio.bundles import bundles


def own_bundle(name):
    import_torchaudio()
    import torchaudio

    return getattr(torchaudio.pipelines, name)


def shrink(name, monkeypatch, **changes):
    """Make s3geom's record of a bundle small. Gives torchaudio's own, made just as small."""
    bundle = bundles()[name]
    convolutions = [(16, *rest) for _, *rest in bundle.settings["extractor_conv_layer_config"]]
    settings = bundle.settings | {
        "extractor_conv_layer_config": convolutions,
        "encoder_embed_dim": 32,
        "encoder_num_layers": 3,
        "encoder_num_heads": 4,
        "encoder_ff_interm_features": 48,
    }
    monkeypatch.setitem(bundles(), name, replace(bundle, settings=settings, **changes))
    return replace(own_bundle(name), _params=settings)
