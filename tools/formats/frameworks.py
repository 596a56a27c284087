"""Starting TensorFlow and Keras, keeping them quiet, and wording their failures."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from conv_opt.diagnostics import CompileError, clipped

INSTALL = "pip install '.[tensorflow]' in conv-opt's source folder"

_STDERR = 2
_MAX_CAUSE = 300

# Keras's own messages advise on Python calls that a user of conv-import cannot make.
_RUN_IT_YOURSELF = (
    "if you trust the file, load it in Python, write a SavedModel with model.export(FOLDER), "
    "and import that"
)
HOLDS_CODE = (
    f"it holds Python code, such as a Lambda layer, which Keras's safe mode does not run; "
    f"{_RUN_IT_YOURSELF}"
)
NOT_OF_KERAS = f"it uses '{{0}}', which is not part of Keras; {_RUN_IT_YOURSELF}"
_KNOWN_FAILURES = {
    r"safe_mode|unsafe_deserialization": HOLDS_CODE,
    r"(?:Could not locate (?:class|function)|Unknown [\w ]+:|Could not deserialize \w+) '(.+?)'": (
        NOT_OF_KERAS
    ),
    r"node (\S+) was passed .* incompatible with expected resource": (
        "'{0}' changes a variable, which only a SavedModel of TensorFlow 2 may do"
    ),
    r"Op type not registered '(.+?)'": "it uses the op '{0}', which TensorFlow does not have",
}


class Refusal(Exception):
    """Why the model cannot be imported, in our own words."""


def tensorflow(submodule: str = "") -> Any:
    return _optional(f"tensorflow.{submodule}".rstrip("."))


def keras() -> Any:
    tensorflow()
    # Keras reads this once, as it starts. Its files are the same under every backend.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    return _optional("keras")


def keras_2() -> Any | None:
    """None if tf_keras is not installed."""
    tensorflow()
    try:
        return import_module("tf_keras")
    except ImportError as error:
        if error.name == "tf_keras":
            return None
        raise Refusal(f"tf_keras does not start ({_summary(error)}); {keras_2_advice()}") from None


def keras_2_advice() -> str:
    """tf_keras requires `tensorflow`, which pip would unpack over `tensorflow-cpu`."""
    release = ".".join(tensorflow().__version__.split(".")[:2])
    return f"install Keras 2 with: pip install --no-deps 'tf_keras=={release}.*'"


def _optional(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        absent = (error.name or "").partition(".")[0] in ("tensorflow", "keras")
        state = "is not installed" if absent else f"does not start ({_summary(error)})"
        raise Refusal(f"this needs TensorFlow, which {state}; install it with: {INSTALL}") from None


@contextmanager
def running(failure: str) -> Generator[None]:
    """Drops all that the body prints, and turns whatever it raises into `failure: cause`."""
    try:
        with _silence():
            yield
    except (MemoryError, CompileError):
        raise
    except Refusal as refusal:
        raise CompileError(f"{failure}: {refusal}") from None
    except Exception as error:
        if os.environ.get("CONV_OPT_TRACEBACK"):
            traceback.print_exc()
        # A bad model makes these libraries raise exceptions of every kind.
        raise CompileError(f"{failure}: {cause(error)}") from error


@contextmanager
def _silence() -> Generator[None]:
    """TensorFlow's C++ logs to the descriptor, some of it before any log level applies."""
    sys.stderr.flush()
    saved = os.dup(_STDERR)
    try:
        with Path(os.devnull).open("w") as sink, warnings.catch_warnings(action="ignore"):
            os.dup2(sink.fileno(), _STDERR)
            with redirect_stdout(sys.stderr):
                yield
            sys.stderr.flush()
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)


def cause(error: BaseException) -> str:
    chain = list(_chain(error))
    for pattern, wording in _KNOWN_FAILURES.items():
        for link in reversed(chain):
            if match := re.search(pattern, str(link)):
                return wording.format(*match.groups())
    # The innermost says most, unless it is a bare key or name.
    return _summary(next((link for link in reversed(chain) if " " in str(link)), error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _summary(error: BaseException) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    return clipped(" ".join(text.split()), _MAX_CAUSE) or type(error).__name__
