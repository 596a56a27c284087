import subprocess

import pytest
from support.commands import LIT

SUITE = LIT
FILES = [path for path in sorted(SUITE.rglob("*.mlir")) if "Inputs" not in path.parts]


@pytest.mark.parametrize("folder", sorted({str(path.parent.relative_to(SUITE)) for path in FILES}))
def test_lit(folder):
    files = [path for path in FILES if path.parent == SUITE / folder]
    done = subprocess.run(["lit", "-v", "-j2", *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr
