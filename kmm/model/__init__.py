"""From a recipe to a fitted blend of learners, and from that to a saved model."""
