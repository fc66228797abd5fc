import ast
import re
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter

from helpers import ROOT

# A part may import only from itself and from the rows above its own, so there is no cycle.
LAYERS = [
    {"errors", "allocator", "cores", "stopwatch"},
    {"schema", "resources", "out_of_memory"},
    {"settings"},
    {"ops"},
    {"io"},
    {"results", "networks", "simulation"},
    {"cropping"},
    {"fruit", "mapping", "messages"},
    {"surface"},
    {"description"},
    {"steps"},
    {"pipeline"},
    {"evaluation", "msg", "srv"},
    {"replay", "benchmark"},
    {"ros", "cli"},
]
ROW = {part: row for row, parts in enumerate(LAYERS) for part in parts}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_one_way_and_only_the_nodes_import_ros():
    package = ROOT / "pcc_ensemble_ros"
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        for top, *rest in imported_modules(path):
            assert top != package.name or rest[0] == part or ROW[rest[0]] < ROW[part], path
            assert part == "ros" or not (top.startswith("rcl") or top.endswith("_msgs")), path


def test_no_modules_import_one_another_in_a_circle():
    package = ROOT / "pcc_ensemble_ros"
    paths = {path.relative_to(ROOT).with_suffix("").parts: path for path in package.rglob("*.py")}
    graph = {
        module: {
            tuple(name[:length]) for name in imported_modules(path) for length in (-1, len(name))
        }
        for module, path in paths.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(paths)  # it raises on a cycle


def test_only_one_file_calls_what_is_private_to_torch():
    sources = [*(ROOT / "pcc_ensemble_ros").rglob("*.py"), *(ROOT / "training").rglob("*.py")]
    private = re.compile(r"torch\.(ops\b|mkldnn_|([a-z_]+\.)*_[a-z])")
    assert [path.name for path in sources if private.search(path.read_text())] == [
        "private_torch.py"
    ]


def test_a_wheel_holds_the_weights_presets_and_trainer(tmp_path):
    changing = shutil.ignore_patterns(".*", "runs", "__pycache__")  # as other tests run
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=changing)
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source]
    subprocess.run(command, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    expected = [
        path.relative_to(ROOT).as_posix().removeprefix("pcc_ensemble_ros/")
        for pattern in ("config/**/*.*", "training/**/*.py", "pcc_ensemble_ros/weights/*")
        for path in ROOT.glob(pattern)
    ]
    assert {f"pcc_ensemble_ros/{name}" for name in expected} <= set(names)
