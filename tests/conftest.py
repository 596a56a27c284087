import gc
import os
import sysconfig

from hypothesis import HealthCheck, settings

os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The tests already run side by side.
# The reference is TensorFlow's own kernels. On some processors it would use those of oneDNN, which
# treat empty tensors and infinities differently.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

# The same examples on every run, and more of them in CI. "long" searches for new ones.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=24, derandomize=True, **_common)
settings.register_profile("thorough", max_examples=40, derandomize=True, **_common)
settings.register_profile("long", max_examples=2000, **_common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_finish():
    """IR is full of cycles, and each full collection would walk all the tests and their imports."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
