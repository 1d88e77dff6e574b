"""Public parts for plugin authors, in a module for each topic."""
