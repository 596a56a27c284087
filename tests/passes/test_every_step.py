"""Each step of each job has a lit test that fails when the job runs without it.

The tests are found by their RUN lines, and run in this process. A line counts if it has the form
`[not] conv-opt %s --JOB ... [| filecheck ...]` and prints no dumps, as those name the steps.
"""

import io
import re
import shlex
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import fields, replace
from tempfile import TemporaryFile
from unittest.mock import patch

import pytest
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from support.commands import EXAMPLES, LIT

import conv_opt
from conv_opt import registry
from conv_opt.context import DEFINED_OPS
from conv_opt.passes.job import Job
from conv_opt.rewrite.steps import Step
from conv_opt.tools import console, opt

JOBS = [job for job in map(conv_opt.get_pass, registry.JOBS) if issubclass(job, Job)]
RUN = re.compile(
    r"^// RUN: (?P<fails>not )?conv-opt (?P<words>%s [^|>\n]*?)(?P<merged> 2>&1| 2>%t)?"
    r"(?: \| filecheck (?P<check>[^|\n]*))?$",
    re.MULTILINE,
)


def run_lines(job):
    """The short files first, as they are the quickest."""
    for path in sorted(LIT.rglob("*.mlir"), key=lambda path: (path.stat().st_size, path)):
        for line in RUN.finditer(path.read_text()):
            words = line["words"]
            if re.search(rf" --?{job.name}(=| |$)", words) and not re.search("%t|print-ir", words):
                yield path, line


def passes(path, line):
    def argv(text):
        words = (word.replace("%examples", str(EXAMPLES)) for word in shlex.split(text))
        return [word.replace("%s", str(path)) for word in words]

    with TemporaryFile("w+", buffering=1, encoding="utf-8") as out, patch.dict(DEFINED_OPS):
        errors = out if line["merged"] == " 2>&1" else io.StringIO()
        with redirect_stdout(out), redirect_stderr(errors):
            status = console.exit_status("conv-opt", lambda _: opt.run(argv(line["words"])))
        out.seek(0)
        text = out.read()
    as_expected = bool(status) == bool(line["fails"])
    return as_expected and (not line["check"] or matches(text, argv(line["check"])))


def matches(text, arguments):
    ignored = io.StringIO()
    with patch("sys.stdin", io.StringIO(text)), redirect_stdout(ignored), redirect_stderr(ignored):
        return Matcher.from_opts(parse_argv_options(["filecheck", *arguments])).run() == 0


def labelled(steps):
    """A step that is listed again is `name#2`."""
    seen = Counter()
    for step in steps:
        seen[step.name] += 1
        yield step.name + (f"#{seen[step.name]}" if seen[step.name] > 1 else ""), step


def labels_of(job):
    """With those that a switch adds."""
    switched = [job(**{f.name: not f.default}) for f in fields(job) if isinstance(f.default, bool)]
    return {label for each in (job(), *switched) for label, _ in labelled(each.steps())}


def edited(job, edit):
    steps = job.steps
    return patch.object(job, "steps", lambda self: edit(labelled(steps(self))))


def fails_without(job, dropped, test):
    with edited(job, lambda steps: [step for label, step in steps if label != dropped]):
        return not passes(*test)


def active_steps(job, test):
    """Those that change the module. The test must pass, or its failures mean nothing."""
    active = set()

    def watched(label, step):
        def run(top):
            before = conv_opt.to_text(top)
            step.run(top)
            if conv_opt.to_text(top) != before:
                active.add(label)

        return replace(step, run=run)

    with edited(job, lambda steps: [watched(*each) for each in steps]):
        assert passes(*test), test
    return active


def untested_steps(job):
    left, tests = labels_of(job), []
    for test in run_lines(job):
        if left:
            tests.append(test)
            suspects = left & active_steps(job, test)
            left -= {label for label in suspects if fails_without(job, label, test)}
    # A step that only makes remarks or errors changes nothing.
    return sorted(s for s in left if not any(fails_without(job, s, test) for test in tests))


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_a_lit_test_fails_without_each_step(job):
    assert untested_steps(job) == []


def test_an_idle_step_is_found():
    job, idle = conv_opt.get_pass("gradients"), Step("idle", lambda top: None)
    with edited(job, lambda steps: [idle, *(step for _, step in steps)]):
        assert untested_steps(job) == ["idle"]
