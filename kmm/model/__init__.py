"""From a recipe to a network, and from a fitted network to a saved model."""
