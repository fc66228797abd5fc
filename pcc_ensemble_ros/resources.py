"""Where the shipped weights, presets and message definitions are."""

from __future__ import annotations

from pathlib import Path

from pcc_ensemble_ros.errors import InputError

_PACKAGE = Path(__file__).parent
WEIGHTS = _PACKAGE / "weights"
# An install holds these inside the package; a checkout holds them alongside.
CONFIG = _PACKAGE / "config" if (_PACKAGE / "config").is_dir() else _PACKAGE.parent / "config"
_DEFINITIONS = _PACKAGE / "definitions"
MESSAGES = _DEFINITIONS if _DEFINITIONS.is_dir() else _PACKAGE.parent / "msg"


def find_preset(folder: str, name_or_path: str) -> Path:
    """A shipped YAML file in config/`folder` by its name, or the user's own by its path."""
    shipped = {path.stem: path for path in sorted((CONFIG / folder).glob("*.yaml"))}
    path = shipped.get(name_or_path, Path(name_or_path).expanduser())
    if not path.is_file():
        raise InputError(f"'{name_or_path}' is neither a file nor one of: {', '.join(shipped)}")
    return path


def find_weights(name_or_path: str, beside: Path = Path()) -> Path:
    """A shipped checkpoint by its name, or a path, which is relative to `beside`."""
    shipped = {path.stem: path for path in WEIGHTS.glob("*.safetensors")}
    return shipped.get(name_or_path, beside / Path(name_or_path).expanduser())
