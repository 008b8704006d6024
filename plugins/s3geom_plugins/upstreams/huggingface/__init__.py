"""Speech encoders from checkpoints in transformers' format."""
