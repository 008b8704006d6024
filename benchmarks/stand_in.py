"""Frames of a base model's size, for timing metrics without the time that encoding takes."""

import s3geom


class StandIn(s3geom.Upstream):
    """The sines of 768 random mixtures of a log spectrum. The sines give them full rank."""

    rate: int = 50

    def shape(self):
        return s3geom.Shape(layers=1, width=768, frame_rate=self.rate)

    def load(self, device):
        import torch

        hop = 16000 // self.rate
        mixtures = torch.randn(768, 201, generator=torch.Generator().manual_seed(0)).to(device)

        def encode(waveform):
            spectrum = torch.fft.rfft(waveform.unfold(0, 400, hop)).abs()
            return [s3geom.linear((spectrum + 1e-3).log() / 30, mixtures).sin()]

        return s3geom.Encoder(encode, hop=hop, first_centre=199.5)
