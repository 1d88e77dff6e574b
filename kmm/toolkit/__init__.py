"""Public parts for plugin authors: `settings`, `files`, `layers`, `sources` and `pretrained`."""
