"""Settings from command-line flags, with errors that name the flag."""

from typing import TypeVar

from pydantic import ValidationError

from monitor.errors import UserError
from monitor.settings import Settings

Group = TypeVar("Group", bound=Settings)


def settings_from_flags(group: type[Group], **flags: object) -> Group:
    """A flag that is None was not given."""
    try:
        return group.model_validate(
            {name: value for name, value in flags.items() if value is not None}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        flag = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"][:1])
        raise UserError(flag + message) from error
