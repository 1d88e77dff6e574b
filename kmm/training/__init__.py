"""The one fit path, its devices and its snapshots."""
