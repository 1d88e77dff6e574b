"""All of the core that imports TensorFlow: its devices, and what makes a step quick on them."""
