"""The recipes that ship with kmm, found by name through the `kmm.recipes` entry point."""
