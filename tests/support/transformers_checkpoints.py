"""Small random checkpoints in transformers' format, and transformers' own frames for them."""

import torch

SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "conv_dim": [16] * 7,
    "num_conv_pos_embedding_groups": 4,
    "vocab_size": 8,
}
LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
FAST = [
    ("wav2vec2", {}),
    ("wav2vec2", LARGE),
    ("wav2vec2", {"conv_bias": True, "num_conv_pos_embeddings": 15, "add_adapter": True}),
    ("hubert", {}),
    ("hubert", {**LARGE, "feat_proj_layer_norm": False}),
    ("wavlm", {"num_buckets": 16, "max_bucket_distance": 30}),
    ("wavlm", LARGE),
    ("data2vec-audio", {}),
    ("unispeech", {}),
    ("unispeech-sat", LARGE),
]
OWN = [
    ("wav2vec2", {"hidden_act": "relu"}),
    ("wav2vec2", {**LARGE, "adapter_attn_dim": 8}),
    ("hubert", {"conv_pos_batch_norm": True}),
    ("wav2vec2-conformer", {}),
]


_BLOCKS = {key: SMALL[key] for key in list(SMALL)[:4]}
MODERN = {  # each family's settings, its feature extractor, and that one's settings
    "whisper": (
        {"d_model": 32, "encoder_layers": 3, "decoder_layers": 1, "num_mel_bins": 20}
        | {"encoder_attention_heads": 4, "decoder_attention_heads": 4, "max_source_positions": 100}
        | {"encoder_ffn_dim": 48, "decoder_ffn_dim": 8, "vocab_size": 8, "pad_token_id": 0},
        "WhisperFeatureExtractor",
        {"feature_size": 20, "chunk_length": 2},
    ),
    "wav2vec2-bert": (
        _BLOCKS
        | {"feature_projection_input_dim": 40, "left_max_position_embeddings": 12, "vocab_size": 8},
        "SeamlessM4TFeatureExtractor",
        {"feature_size": 20, "num_mel_bins": 20, "padding_value": 1},
    ),
    "mimi": (
        _BLOCKS
        | {"num_key_value_heads": 4, "num_filters": 2, "upsample_groups": 32, "sliding_window": 12}
        | {"codebook_size": 16, "codebook_dim": 8, "vector_quantization_hidden_dimension": 8}
        | {"num_quantizers": 3},
        "EncodecFeatureExtractor",
        {},
    ),
}


def save(folder, family="wav2vec2", normalize=True, head="AutoModel", **settings):
    """A small checkpoint in which no weight keeps a value, such as 0 or 1, that hides a fault."""
    import transformers

    usual = SMALL, "Wav2Vec2FeatureExtractor", {"do_normalize": normalize}
    small, extractor, options = MODERN.get(family, usual)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **{**small, **settings})
    model = getattr(transformers, head).from_config(config).eval().requires_grad_(False)
    codebooks = [x for name, x in model.named_buffers() if name.endswith("embed_sum")]
    for weight in [*model.parameters(), *codebooks]:
        weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    if normalize is not None:
        getattr(transformers, extractor)(**options).save_pretrained(folder)
    return model if family == "mimi" else model.base_model


def reference(model, waveform, normalize=True):
    import transformers

    prepare = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize)
    inputs = prepare(waveform.numpy(), sampling_rate=16000, return_tensors="pt").input_values
    with torch.no_grad():
        return [layer[0] for layer in model(inputs, output_hidden_states=True).hidden_states]


@torch.no_grad()
def modern_reference(model, folder, waveform):
    """The layers of a family in ``MODERN``, as transformers' manual gets them, without padding."""
    import transformers

    prepare = transformers.AutoFeatureExtractor.from_pretrained(folder)
    inputs = prepare(waveform.numpy(), sampling_rate=prepare.sampling_rate, return_tensors="pt")
    if model.config.model_type == "whisper":
        layers = model.encoder(inputs.input_features, output_hidden_states=True).hidden_states
        return [layer[0, : len(waveform[::320])] for layer in layers]
    if model.config.model_type == "wav2vec2-bert":
        layers = model(**inputs, output_hidden_states=True).hidden_states
        return [layer[inputs.attention_mask == 1] for layer in layers]
    layers = model.encoder(inputs.input_values, output_hidden_states=True).hidden_states
    quantised = model.quantizer.decode(model.encode(**inputs).audio_codes)
    return [*(layer[0] for layer in layers), quantised[0].T]
