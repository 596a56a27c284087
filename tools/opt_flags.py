"""The flags of `conv-opt`, and its help."""

from collections.abc import Iterable, Iterator
from inspect import getdoc

from conv_opt import registry
from conv_opt.options import options_of
from conv_opt.tools import flags, shared_flags
from conv_opt.tools.flags import Flag

FLAGS = {
    **shared_flags.WRITING,
    "pass-pipeline": Flag("Run passes given as in 'builtin.module(func.func(cse))'", "PIPELINE"),
    "p": Flag("The same, as xdsl-opt spells it", "PIPELINE"),
    "report": Flag(
        "Say on standard error what each pass changed, what it left and why",
        "text|json",
        {"text": "text", "json": "json"}.__getitem__,
        implied="text",
    ),
    "verify-numerics": Flag("Check on seeded inputs that no pass changes a result"),
    **shared_flags.COMPARING,
    **shared_flags.READING,
    "split-input-file": Flag("Treat the parts between '// -----' lines as separate inputs"),
    "verify-diagnostics": Flag("Succeed if the errors are those of the 'expected-error' comments"),
    "verify-each": Flag("Verify the module after every pass, not only after the last"),
    "mlir-print-debuginfo": Flag("Print locations"),
    "mlir-print-local-scope": Flag("Print locations in place, without aliases"),
    "mlir-print-op-generic": Flag("Print every op in the generic form"),
    "mlir-print-ir-after-all": Flag("Print the module on standard error after every pass and step"),
    "mlir-elide-elementsattrs-if-larger": Flag(
        "Leave out constants of over N elements", "N", flags.natural
    ),
    "mlir-timing": Flag("Print on standard error how long each step took"),
    "mlir-disable-threading": Flag("Accepted for compatibility: passes run on one thread"),
    **flags.COMMON,
}
PASS_FLAGS = dict.fromkeys(registry.PASSES, Flag("", "OPTIONS", implied=""))

PASS_GROUPS = {
    "Jobs": registry.JOBS,
    "General passes": registry.GENERIC_PASSES,
    "TensorFlow's passes": registry.TENSORFLOW_PASSES,
}


def summary(name: str) -> str:
    """The first paragraph of the pass's docstring."""
    return " ".join((getdoc(registry.load_pass(name)) or "").partition("\n\n")[0].split())


def _rows(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        yield f"--{name}", summary(name)
        for option in options_of(registry.load_pass(name)).values():
            yield f"    {option.name}={option.values}", option.help


def help_text() -> str:
    return "\n".join(
        [
            "usage: conv-opt [FILE|-] [passes, in order] [-o OUT]\n",
            "Reads a model in any of the formats below, rewrites it, and writes it in OUT's.",
            "Flags take one dash or two. A pass takes options as --pass='a=b c=d'.",
            *(flags.section(title, _rows(names)) for title, names in PASS_GROUPS.items()),
            shared_flags.describe_formats(),
            flags.describe(FLAGS),
        ]
    )
