"""The speech encoders among the bundles of ``torchaudio.pipelines``."""
