import subprocess
import sys

import pytest

# As on a GPU, where the node loads Triton before it freezes the collector.
PROGRAM = "import gc, triton, pcc_ensemble_ros.ros.processor; gc.freeze()"


def test_a_frozen_collector_leaves_no_leak_reports_at_exit(tmp_path):
    pytest.importorskip("triton")
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "leaked" not in ended.stderr
