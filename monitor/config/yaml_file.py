"""YAML without its surprises.

PyYAML reads `no` as false, `010` as 8 and `12:30` as 750, and keeps the last of two equal keys.
Here a value stays text unless it is plainly a number, and the setting's own type converts it.
"""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from monitor.errors import UserError

MOST_BYTES = 1 << 20
MOST_VALUES = 200_000  # With every alias written out.
_TAG = "tag:yaml.org,2002:"
_PLAIN_FORMS = {
    "null": r"~|null|Null|NULL|",
    "int": r"0|-?[1-9][0-9]{0,30}",
    "float": r"[0-9](\.[0-9]+)?[eE]\+?[0-9]{1,2}",  # So that 1e4 can be a count.
    "merge": r"<<",
}
# Their values are text even when they look like numbers.
_TEXT_KEYS = ("name", "folder", "baseline", "ignore_mask", "state", "token", "stac_token")
_KNOWN_TAGS = {_TAG + name for name in (*_PLAIN_FORMS, "str", "seq", "map")}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + name, re.compile(rf"(?:{form})\Z")) for name, form in _PLAIN_FORMS.items()]
    }


def read_yaml(path: Path) -> Any:
    """The file's contents. Errors give a line number but never quote it: it may hold a password."""
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise UserError(f"{path} is over {MOST_BYTES >> 20} MiB, the limit for a configuration")
    return parse_yaml(data, str(path))


def parse_yaml(data: bytes, path: str) -> Any:
    """`path` names the text in errors."""
    try:
        loader = _Loader(data)
        root = loader.get_single_node()
        if root is None:
            return None
        _check(root, {})
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(_no_break_space(data, path) or f"{path}{line}: {_explain(error)}") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not a YAML file in UTF-8") from None
    except (RecursionError, ValueError, OverflowError, IndexError):
        raise UserError(f"{path} is nested too deeply or has a malformed value") from None


def _no_break_space(data: bytes, path: str) -> str | None:
    """Text pasted from a page has them. They cannot be seen, and YAML trips on a later line."""
    before, found, _ = data.partition("\N{NO-BREAK SPACE}".encode())
    line = before.count(b"\n") + 1
    return f"{path}, line {line}: replace the no-break space by a space" if found else None


def _explain(error: yaml.MarkedYAMLError) -> str:
    if "'`'" in str(error.problem):
        return "remove the backticks, which are Markdown and not YAML"
    if "'\\t'" in str(error.problem):
        return "YAML allows no tab here; use spaces"
    if "double-quoted" in str(error.context):
        return f"{error.problem}; put a value with backslashes in single quotes"
    if "alias" in str(error.problem) or "tag" in str(error.problem):
        return "put a value that starts with * or ! in quotes"
    return " ".join(filter(None, [error.problem, error.context]))


def _check(node: yaml.Node, sizes: dict[int, int]) -> int:
    """Refuse repeated keys, special tags and alias bombs. Returns the number of values."""
    if id(node) in sizes:
        return sizes[id(node)]
    if node.tag not in _KNOWN_TAGS:
        raise _problem(node, "unknown tag")
    children = node.value if isinstance(node, yaml.SequenceNode) else []
    if isinstance(node, yaml.MappingNode):
        _check_keys([key for key, _ in node.value])
        children = [value for _, value in node.value]
        for key, value in node.value:
            if key.value in _TEXT_KEYS and value.tag in (_TAG + "int", _TAG + "float"):
                value.tag = _TAG + "str"
    size = sizes[id(node)] = 1 + sum(_check(child, sizes) for child in children)
    if size > MOST_VALUES:
        raise _problem(node, f"more than {MOST_VALUES:,} values")
    return size


def _check_keys(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise _problem(key, "put a value that starts with { or [ in quotes")
        if key.value in seen:
            raise _problem(key, f"{key.value} is given twice")
        seen.add(key.value)
        if key.tag != _TAG + "merge":
            key.tag = _TAG + "str"


def _problem(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
