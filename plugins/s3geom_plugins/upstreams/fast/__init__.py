"""Forward passes that give the frames of a model's own, on its weights, in less time."""
