"""Small random checkpoints in the formats of S3PRL's families."""

import torch

from s3geom_plugins.upstreams.common.library_imports import s3prl_module

CONVOLUTIONS = "[(8,10,5)] + [(8,3,2)] * 4 + [(8,2,2)] * 2"
TRANSFORMER = {
    "conv_feature_layers": CONVOLUTIONS,
    "encoder_layers": 2,
    "encoder_embed_dim": 16,
    "encoder_ffn_embed_dim": 16,
    "encoder_attention_heads": 2,
    "conv_pos": 8,
    "conv_pos_groups": 2,
}


def checkpoint(family):
    torch.manual_seed(0)
    if family in ("apc", "vq_apc", "npc"):
        paras = {"hidden_size": 8, "dropout": 0.1, "residual": True}
        if family == "vq_apc":
            paras["vq"] = {"codebook_size": [4], "code_dim": [8], "gumbel_temperature": 1.0}
        if family == "npc":
            paras |= {"n_blocks": 2, "kernel_size": 15, "mask_size": 5}
            model = s3prl_module("npc.npc").NPC(20, **paras)
        else:
            paras["num_layers"] = 3
            model = s3prl_module("apc.apc").APC(20, **paras)
        data = {"audio": {"feat_type": "fbank", "feat_dim": 20}}
        return {"config": {"data": data, "model": {"paras": paras}}, "model": model.state_dict()}
    if family == "cpc":
        cpc = s3prl_module("cpc.model")
        model = cpc.CPCModel(cpc.CPCEncoder(16), cpc.CPCAR(16, 16, False, 1, mode="LSTM"))
        config = {"hiddenEncoder": 16, "hiddenGar": 16, "samplingType": "sequential"}
        return {"config": config, "weights": model.state_dict()}
    if family in ("wavlm", "unispeech_sat"):
        wavlm = s3prl_module("wavlm.WavLM")
        config = TRANSFORMER | {"relative_position_embedding": True, "gru_rel_pos": True}
        return {"cfg": config, "model": wavlm.WavLM(wavlm.WavLMConfig(config)).state_dict()}
    module = s3prl_module(f"{family}.{family}_model")
    saved = {"task_cfg": {"normalize": True}, "model_cfg": dict(TRANSFORMER)}
    if family == "hubert":
        saved["model_cfg"]["label_rate"], saved["dictionaries_symbols"] = 50, [["a"]]
        config, task = module.HubertConfig(**saved["model_cfg"]), module.HubertPretrainingConfig()
        weights = module.HubertModel(config, task, [["a"]]).state_dict()
    elif family == "wav2vec2":
        weights = module.Wav2Vec2Model(module.Wav2Vec2Config(**TRANSFORMER)).state_dict()
    else:
        model = module.Data2VecAudioModel(module.Data2VecAudioConfig(**TRANSFORMER))
        model.remove_pretraining_modules()
        weights = model.state_dict() | {"_ema": {}}
    return saved | {"model_weight": weights}


def saved(folder, content):
    torch.save(content, folder / "model.pt")
    return folder / "model.pt"
