"""Fills typed, documented dataclasses from YAML, ROS parameters or options."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, asdict, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import yaml

from pcc_ensemble_ros.errors import InputError

T = TypeVar("T")


def setting(default: T, doc: str, low: float = -math.inf, high: float = math.inf) -> T:
    """A dataclass field with its help text and, for numbers, its range."""
    metadata = {"doc": doc, "range": (low, high)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)  # type: ignore[return-value]
    return field(default=default, metadata=metadata)


def leaves(cls: type, prefix: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    """The dotted name, type and field of every value in a tree of dataclasses."""
    hints = get_type_hints(cls)
    for item in fields(cls):
        if is_dataclass(hints[item.name]):
            yield from leaves(hints[item.name], f"{prefix}{item.name}.")
        else:
            yield prefix + item.name, hints[item.name], item


def read_yaml(path: Path, without: re.Pattern[bytes] | None = None) -> dict[str, Any]:
    """The mapping in a file's first document; `ros2 topic echo` ends each one with `---`.

    `without` matches what another dialect adds to standard YAML.
    """
    try:
        text = path.read_bytes()
        content = next(yaml.safe_load_all(without.sub(b"", text) if without else text), None)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold 'key: value' lines")
    return content


def load(cls: type[T], path: Path) -> T:
    values = read_yaml(path)
    try:
        return build(cls, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def checked(settings: T) -> T:
    """Put a dataclass that was made in Python through the same checks as a file."""
    return build(type(settings), asdict(settings))  # type: ignore[call-overload]


def build(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Check `values`, nested or with dotted keys, against a dataclass and make it."""
    known = {item.name: item for item in fields(cls)}  # type: ignore[arg-type]
    nested: dict[str, Any] = {}
    for key, value in values.items():
        name, dot, rest = str(key).partition(".")
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            advice = (
                f"did you mean '{prefix}{nearest[0]}'?" if nearest else f"use {', '.join(known)}"
            )
            raise InputError(f"unknown setting '{prefix}{key}'; {advice}")
        section = nested.get(name, {})
        if not isinstance(section, Mapping):
            raise InputError(f"'{prefix}{name}' must be a section, not {section!r}")
        nested[name] = {**section, rest: value} if dot else value
    for name, item in known.items():
        if name not in nested and item.default is MISSING and item.default_factory is MISSING:
            raise InputError(f"the setting '{prefix}{name}' is missing")
    hints = get_type_hints(cls)
    return cls(**{n: _convert(hints[n], v, prefix + n, known[n]) for n, v in nested.items()})


def _convert(kind: Any, value: Any, name: str, item: Field[Any]) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Literal:
        value = value.lower() if isinstance(value, str) else value
        if value not in arguments:
            raise InputError(f"'{name}' must be one of {', '.join(arguments)}, not {value!r}")
        return value
    if origin is tuple:
        any_length = arguments[-1] is Ellipsis
        if any_length and not isinstance(value, list | tuple):
            value = [] if value is None else [value]  # a list of one, or of none, typed bare
        if not isinstance(value, list | tuple) or not (any_length or len(value) == len(arguments)):
            count = "" if any_length else f" of {len(arguments)} values"
            raise InputError(f"'{name}' must be a list{count}, not {value!r}")
        return tuple(_convert(arguments[0], element, name, item) for element in value)
    if is_dataclass(kind) and isinstance(value, Mapping):
        return build(kind, value, f"{name}.")  # type: ignore[arg-type]
    if kind is bool and isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value)
    if kind in (int, float):
        return _number(kind, value, name, *item.metadata.get("range", (-math.inf, math.inf)))
    if not isinstance(value, origin):
        expected = "a section" if is_dataclass(kind) else f"of type {origin.__name__}"
        raise InputError(f"'{name}' must be {expected}, not {value!r}")
    return value


def _number(kind: type, value: Any, name: str, low: float, high: float) -> float:
    try:
        number = float(str(value))  # YAML reads 1e-3 as text
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or kind(number) != number:
        expected = "a whole number" if kind is int else "a number"
        raise InputError(f"'{name}' must be {expected}, not {value!r}")
    if not low <= number <= high:
        limit = f"at least {low:g}" if number < low else f"at most {high:g}"
        raise InputError(f"'{name}' must be {limit}, not {value!r}")
    return kind(number)
