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
        f"{NAME}.config",
    ],
    package_dir={NAME: NAME, f"{NAME}.training": "training", f"{NAME}.config": "config"},
    include_package_data=False,
    package_data={
        NAME: ["weights/*.safetensors"],
        f"{NAME}.config": ["*.yaml", "*.rviz", "*/*.yaml"],
    },
    install_requires=(HERE / "requirements.txt").read_text().split(),
    extras_require={"viewer": ["open3d"]},
    entry_points={
        "console_scripts": [
            f"pcc-ensemble = {NAME}.cli.main:main",
            f"pcc-ensemble-node = {NAME}.ros.main:ensemble_node",
            f"pcc-ensemble-train = {NAME}.training.__main__:main",
        ]
    },
)
