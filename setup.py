"""The pip install. colcon uses CMakeLists.txt, which also generates the messages."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

HERE = Path(__file__).parent
NAME = "pcc_ensemble_ros"
MANIFEST = ElementTree.parse(HERE / "package.xml")

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=[
        *find_packages(include=[NAME, f"{NAME}.*"]),
        f"{NAME}.training",
        *(f"{NAME}.training.{name}" for name in find_packages("training")),
        f"{NAME}.config",
        f"{NAME}.definitions",
    ],
    package_dir={
        NAME: NAME,
        f"{NAME}.training": "training",
        f"{NAME}.config": "config",
        f"{NAME}.definitions": "msg",
    },
    include_package_data=False,
    package_data={
        NAME: ["weights/*.safetensors"],
        f"{NAME}.config": ["*.yaml", "*.rviz", "*.xml", "*/*.yaml"],
        f"{NAME}.definitions": ["*.msg"],
        f"{NAME}.replay": ["*.html", "*.js"],
    },
    install_requires=(HERE / "requirements.txt").read_text().splitlines(),
    extras_require={
        "viewer": ["open3d"],
        "training": (HERE / "training" / "requirements.txt").read_text().splitlines(),
    },
    entry_points={
        "console_scripts": [
            f"pcc-ensemble = {NAME}.cli.main:main",
            f"pcc-ensemble-node = {NAME}.ros.main:ensemble_node",
            f"pcc-ensemble-train = {NAME}.training.__main__:main",
        ]
    },
)
