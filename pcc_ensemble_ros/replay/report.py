"""Fills the one-file HTML report with a replay's figures."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.replay.digest import Digest
from pcc_ensemble_ros.replay.recording import Recording
from pcc_ensemble_ros.settings import StreamSettings


def write_report(
    path: Path,
    recording: Recording,
    settings: StreamSettings,
    digests: Sequence[Digest],
    notes: Sequence[str],
) -> None:
    data = {
        "bag": recording.bag.path.resolve().name,
        "topics": list(recording.topics.values()),
        "target_frame": settings.target_frame,
        "notes": list(notes),
        "passes": [digest.as_json() for digest in digests],
    }
    # With no "<" left, no name can end the script that holds it. The page sets only text.
    text = json.dumps(data).replace("<", "\\u003c")
    page, script = (Path(__file__).with_suffix(s).read_text("utf-8") for s in (".html", ".js"))
    with replacing(path) as scratch:
        scratch.write_text(page.replace("{{script}}", script).replace("{{data}}", text), "utf-8")
