"""What the `xdsl.universe` entry point adds to xdsl-opt."""

from importlib.metadata import entry_points

from xdsl.universe import XDSL_UNIVERSE, Universe

from conv_opt import registry


def _dialects_of_others() -> set[str]:
    """A name that two plug-ins register stops xdsl-opt from starting, so we give way."""
    names = set(XDSL_UNIVERSE.all_dialects)
    for plugin in entry_points(group="xdsl.universe"):
        if plugin.name != "conv_opt":
            names.update(getattr(plugin.load(), "all_dialects", ()))
    return names


_taken = _dialects_of_others()
UNIVERSE = Universe(
    all_dialects=registry.factories(
        "dialects", {name: entry for name, entry in registry.DIALECTS.items() if name not in _taken}
    ),
    all_passes=registry.factories("passes", registry.JOBS | registry.TENSORFLOW_PASSES),
)
