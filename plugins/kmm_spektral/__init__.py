"""GraphSAGE on Spektral's own layer, which needs TensorFlow."""
