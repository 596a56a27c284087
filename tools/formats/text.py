"""MLIR text."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.text.parser import parse_source
from conv_opt.text.printer import ModulePrinter
from conv_opt.text.source import Source
from conv_opt.tools import files
from conv_opt.tools.formats.options import Options


def read(name: str, options: Options) -> ModuleOp:
    options.sources.append(Source(files.read_text(name), files.display_name(name)))
    return parse_source(options.sources[-1], options.ctx)


def write(module: ModuleOp, target: str, options: Options) -> None:
    with files.writing(target) as stream:
        stream.writelines(ModulePrinter(module, options.printing).chunks())
