"""TensorFlow's own MLIR passes, as a peer.

    python benchmarks/tensorflow_opt.py FILE PIPELINE OUT

As a command it also prints the seconds that it took after importing TensorFlow.
"""

import os
import sys
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from tensorflow.python import pywrap_mlir  # noqa: E402


def run_passes(text: str, pipeline: str) -> str:
    """`pipeline` is MLIR's text form, without the outer `builtin.module(...)`."""
    return pywrap_mlir.experimental_run_pass_pipeline(text, pipeline, False)


if __name__ == "__main__":
    source, pipeline, target = sys.argv[1:]
    start = time.perf_counter()
    Path(target).write_text(run_passes(Path(source).read_text(), pipeline))
    print(time.perf_counter() - start)
