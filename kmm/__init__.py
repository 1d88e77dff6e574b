"""Multimodal clinical risk prediction on Keras 3.

The public names are listed in `__init__.pyi` and imported on first use, so that `import kmm` costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
