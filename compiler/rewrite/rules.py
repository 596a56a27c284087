"""The one kind of rule table."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar, cast

Rule = TypeVar("Rule")
Function = TypeVar("Function", bound=Callable[..., Any])

Key = type | str
"""A class of ops with its subclasses, or the name of an op that has no class."""


class Rules(Generic[Rule]):
    """What to do with each kind of op. A module fills its own table, and a pass lists the tables.

    RULES = Rules[Formula]()

    @RULES.of(tf.SquareOp)
    def square(op, x):
        return x * x
    """

    def __init__(self, *tables: "Rules[Rule]") -> None:
        self._rows: list[tuple[Key, Rule]] = [row for table in tables for row in table._rows]
        self._found: dict[Key, list[Rule]] = {}

    def add(self, rules: Mapping[Any, Rule]) -> None:
        self._rows += rules.items()
        self._found.clear()

    def of(self, *keys: Key) -> Callable[[Function], Function]:
        """Adds the function below as a rule for these ops."""

        def add(rule: Any) -> Any:
            self.add(cast(Mapping[Key, Rule], dict.fromkeys(keys, rule)))
            return rule

        return add

    def __getitem__(self, key: Key) -> list[Rule]:
        """The rules to try, in the order in which they were added."""
        if key not in self._found:
            keys = {key} if isinstance(key, str) else set(key.__mro__)
            self._found[key] = [rule for own, rule in self._rows if own in keys]
        return self._found[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(dict(self._rows))
