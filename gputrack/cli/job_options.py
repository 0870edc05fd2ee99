"""Makes the fields of ``Job`` the options of a command, so that ``track`` and ``batch`` have the same ones."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import wraps
from typing import Annotated, Any, get_args

from gputrack.cli.job import Job


def _as_parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    if default == ():  # Typer repeats only an option that is a list
        annotation, default = Annotated[list[str] | None, get_args(annotation)[1]], None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command's ``options`` argument gets, by field, those that differ from their defaults."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    added = [_as_parameter(each.name, each.type, each.default) for each in fields(Job) if each.default is not MISSING]

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {each.name: value for each in added if (value := arguments.pop(each.name)) not in (each.default, [])}
        command(options=given, **arguments)

    parameters = [*added, *(each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in own)]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
