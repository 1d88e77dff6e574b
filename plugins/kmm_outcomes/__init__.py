"""The kinds of outcome: an event, a time to one, a class, several labels and an amount."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
