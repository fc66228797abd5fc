"""`ros2 launch` runs in the system's Python, which does not see the virtual environment."""

import re
import subprocess
import sys

from helpers import ROOT


def test_what_the_launch_files_import_from_us_needs_no_library():
    source = "".join(path.read_text() for path in ROOT.glob("launch/*.py"))
    modules = set(re.findall(r"^from (pcc_ensemble_ros\S*) import", source, re.MULTILINE))
    assert modules
    subprocess.run([sys.executable, "-SEc", f"import {', '.join(modules)}"], cwd=ROOT, check=True)
