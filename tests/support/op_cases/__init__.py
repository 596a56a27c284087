"""Seeded, valid cases of every tf op. They need no TensorFlow.

for case in cases("Conv2D"):
    results = conv_opt.evaluate(case.module(), *case.inputs)
"""

import pkgutil
from importlib import import_module

from support.op_cases.table import LONG as LONG
from support.op_cases.table import TABLE as TABLE
from support.op_cases.table import cases as cases
from support.op_cases.table import some_cases as some_cases

for family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{family.name}")
