import os
import sysconfig
import tempfile
from pathlib import Path

import lit.formats

config = globals()["config"]
here = Path(__file__).parent

config.name = "conv-opt"
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(here)
config.test_exec_root = tempfile.mkdtemp(prefix="conv-opt-lit-")
config.environment.update(os.environ)
config.environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
config.environment["CONV_OPT_TRACEBACK"] = "1"
config.substitutions.append(("%examples", str(here.parents[1] / "examples")))
