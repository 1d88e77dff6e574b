"""The `kmm` command. Each subcommand is one call of the Python API."""
