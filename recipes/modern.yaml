# The paper's measures and ABX on four kinds of speech encoder. docs/upstreams.md says what their layers are.
# The models are 4 GB of downloads. For a first look, add --set corpus.max_per_speaker=2.
title: wav2vec 2.0, Whisper, w2v-BERT and Mimi
corpus: {use: librispeech, subset: dev-clean}   # downloaded once, unless you give a root
labels:
  speaker: {use: metadata, field: speaker}
  phone: {use: align}
upstreams:
  wav2vec2: {}
  whisper: {use: huggingface, model: openai/whisper-small}   # the size of wav2vec2
  w2v_bert: {use: huggingface, model: facebook/w2v-bert-2.0}
  mimi: {use: huggingface, model: kyutai/mimi}
  logmel: {}
metrics:
  phone_acc: {use: probe, label: phone, split: across_speaker}
  speaker_acc: {use: probe, label: speaker, split: within_speaker}
  ph_spk: {use: crv, of: phone, wrt: speaker}
  spk_ph: {use: crv, of: speaker, wrt: phone}
  ph_ph: {use: crv, of: phone, wrt: phone}
  spk_spk: {use: crv, of: speaker, wrt: speaker}
  isoscore: {}
  # A few silent frames hold nearly all the variance of some of Whisper's layers.
  speech_isoscore: {use: isoscore, speech_only: true}
  abx_within: {use: abx, label: phone, speaker: within}
  abx_across: {use: abx, label: phone, speaker: across}
correlations:
  - [ph_ph, phone_acc]
  - [ph_spk, phone_acc]
  - [spk_spk, speaker_acc]
  - [spk_ph, speaker_acc]
  - [isoscore, phone_acc]
  - [isoscore, speaker_acc]
  - [speech_isoscore, phone_acc]
  - [abx_across, phone_acc]
# Probes and ABX see 2 of the 5.4 hours, since all of w2v-BERT's frames would take 50 GB.
storage: {max_hours: 2}
figures: {panels: [phone_acc, speaker_acc, abx_across, ph_spk, ph_ph, isoscore]}
seed: 0
