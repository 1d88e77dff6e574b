"""Preparers and encoders for timed events, and for sequences of films or chunks."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
