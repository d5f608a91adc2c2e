"""CartCore finds and measures knee cartilage in MRI.

The examples in these docstrings use a simulated knee: `knee.zip` holds its `series`, `truth` is
its true labels, and `study` has run `unet` on it.

>>> study = cartcore.segment(cartcore.load("knee.zip"), "unet")
>>> list(study.areas())
['method', 'slice', 'position_mm', 'cartilage', 'pixels', 'area_mm2']
"""

import lazy_loader

__version__ = "0.3.0.dev0"
# The stub lists the public names. Each is imported on first use, so `--help` waits for none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
