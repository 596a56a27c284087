"""Lifting layers into composite functions, and the rewrites that prepare for it.

`Chain` and `LiftConvs` are public: docs/lifting.md describes them.
"""

from conv_opt.passes.lifting.chains import Chain as Chain
from conv_opt.passes.lifting.lift_convs import LiftConvs as LiftConvs
