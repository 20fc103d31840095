"""Flags that several commands share, and receive as one group of settings."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

Command = Callable[..., None]


def flag_group(
    parameter: str, flags: Mapping[str, Any], make: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    """A decorator that gives a command these annotated flags in place of one parameter.

    That gets what `make` makes of their values. Its `model_fields_set` names the flags given.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in flags}
            command(**arguments, **{parameter: make(given)})

        own = inspect.signature(command).parameters.values()
        parameters = [each for each in own if each.name != parameter] + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in flags.items()
        ]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate
