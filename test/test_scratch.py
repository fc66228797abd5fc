"""What a killed run leaves is cleared by the next; what a live one holds is not."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.bags import writing_bag

WRITER = """
import sys
from pathlib import Path
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.bags import writing_bag
with writing_bag(Path("results")), replacing(Path("frames.jsonl")) as scratch:
    scratch.write_text("half")
    print("writing", flush=True)
    sys.stdin.read()
"""


def test_scratch_files_last_as_long_as_their_process(tmp_path):
    (tmp_path / ".mine").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=tmp_path, **pipes) as writer:
        assert writer.stdout.readline() == b"writing\n"
        held = set(tmp_path.rglob("*"))
        with replacing(tmp_path / "other") as scratch:
            scratch.write_text("whole")
        assert set(tmp_path.rglob("*")) == {*held, tmp_path / "other"}
        writer.kill()
        writer.wait()
    assert len(list(tmp_path.glob(".*"))) == 3
    with writing_bag(tmp_path / "results"):
        pass
    assert {path.name for path in tmp_path.iterdir()} == {".mine", "other", "results"}


def test_writers_side_by_side_never_clear_each_other_s_files(tmp_path):
    def write(number):
        with replacing(tmp_path / str(number)) as scratch:
            scratch.write_text(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(300)))
    assert sorted(int(path.read_text()) for path in tmp_path.iterdir()) == list(range(300))
