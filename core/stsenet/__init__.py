"""Assemble spectral EEG networks from plugins, and find out which parts matter.

The names in ``__init__.pyi`` are imported on first use, so that the command starts without torch.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
