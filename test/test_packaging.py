import ast
import shutil
import subprocess
import sys
import zipfile

from helpers import ROOT

# A part may import from its own row and from rows above.
LAYERS = [
    {"errors", "schema", "resources", "settings", "stopwatch", "allocator", "cores"},
    {"ops", "out_of_memory"},
    {"io"},
    {"results"},
    {"networks"},
    {"simulation"},
    {"cropping", "fruit", "surface", "describe", "plain_shape", "mapping"},
    {"pipeline", "messages"},
    {"evaluation"},
    {"replay", "benchmark"},
    {"ros", "cli", "msg", "srv"},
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
            assert top != package.name or ROW[rest[0]] <= ROW[part], path
            assert part == "ros" or not (top.startswith("rcl") or top.endswith("_msgs")), path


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
