"""Runs every `sh` and `python` block of the README and the docs, page by page, in order.

`console` blocks install software or run benchmarks. CI runs the README's.
"""

import importlib.util
import re
import runpy
import shutil
import subprocess
import sys
import textwrap

import pytest
from support.commands import EXAMPLES, ROOT

import conv_opt

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(sh|python)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
OPTIONAL = {
    "tensorflow": r"\.keras|save_unet|import (keras|tensorflow)",
    "iree": r"iree[.-]",
    "jax": "import jax",
    "torch": "import torch",
}


def parts_of(page):
    """Each recipe needs another framework, and runs alone."""
    parts = page.read_text().split("\n## ") if page.name == "recipes.md" else [page.read_text()]
    named = ((f"{page.stem}-{part.split()[0].strip('#')}".rstrip("-"), part) for part in parts)
    return [pytest.param(part, id=name) for name, part in named if BLOCK.search(part)]


@pytest.mark.parametrize("text", [part for page in PAGES for part in parts_of(page)])
def test_blocks_run(text, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    script = ""
    for language, code in BLOCK.findall(text):
        code = textwrap.dedent(code)
        for package, sign in OPTIONAL.items():
            if re.search(sign, code) and not importlib.util.find_spec(package):
                pytest.skip(f"the rest of the page needs {package}")
        if re.search(r"\bdot -|\.svg", code) and not shutil.which("dot"):
            pytest.skip("the rest of the page needs Graphviz")
        # A Python block may use what the page's earlier ones defined.
        (tmp_path / "page.py").write_text(script := script + code * (language == "python"))
        command = (
            ["bash", "-euo", "pipefail", "-c", code]
            if language == "sh"
            else [sys.executable, "page.py"]
        )
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()
    ] == []


def test_generated_pages_are_current():
    for file, page in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / file).read_text() == page(), "run docs/generate.py"


def test_public_names_are_documented():
    text = (ROOT / "docs/embedding.md").read_text()
    assert [
        name for name in conv_opt.__all__ if f"`{name}" not in text or not getattr(conv_opt, name)
    ] == []
