"""The command line as users call it, from the start of the process to its end."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from pcc_ensemble_ros.benchmark.frames import USUAL, clouds
from pcc_ensemble_ros.benchmark.timing import Effort, Row
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud_files import write_ply
from pcc_ensemble_ros.settings import Settings

_PROGRAM = "import sys; from pcc_ensemble_ros.cli.main import main; sys.exit(main())"


def _run(*words: object) -> Row:
    start = perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *map(str, words)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise InputError(f"the {words[0]} command failed")
    return {"seconds": round(perf_counter() - start, 1), "peak MB": usage.ru_maxrss >> 10}


def commands(settings: Settings, effort: Effort) -> Iterator[Row]:
    """One run each, on 848x480 frames."""
    options = [
        f"--{name}={getattr(settings, name)}" for name in ("ensemble", "device", "precision")
    ]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_ply(folder / "frame.ply", clouds(*USUAL, effort.scenes)[0], {})
        for frames in 1, 10:
            files = [folder / "frame.ply"] * frames
            yield {"command": "complete", "frames": frames} | _run(
                "complete", *files, "--output", folder, *options
            )
        for frames in max(effort.runs // 10, 1), effort.runs:
            bag, out = folder / "bag", folder / "out"
            yield {"command": "simulate", "frames": frames} | _run(
                "simulate", "--frames", frames, "--output", bag
            )
            yield {"command": "replay", "frames": frames} | _run(
                "replay", bag, "--output", out, *options
            )
