"""The immutable recipe: its blocks, its YAML form, inheritance and overrides."""
