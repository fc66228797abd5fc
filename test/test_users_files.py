"""Files as people save them, and files that claim more than we take."""

import json
import resource
import struct
import subprocess
import sys

import numpy as np
import pytest
from pypcd4 import Encoding, PointCloud

from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud_files import read_cloud
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import assert_same_fruits, centres

CLOUD = practice_cloud().take(np.arange(7000, 8000))
TEXTS = {
    "plain.xyz": ("", "{x} {y} {z} {r} {g} {b}\n"),
    "tabs é.XYZ": ("# from the scanner\r\n\r\n", "{x}\t{y}\t{z}\t{r}\t{g}\t{b}\r\n"),
    "cloudcompare.xyz": ("//X Y Z R G B Nx Ny Nz\n", "{x} {y} {z} {r} {g} {b} 0 0 1\n"),
    "open3d.xyzrgb": ("", "{x} {y} {z} {rf} {gf} {bf}\n"),
    "leica.pts": ("1000\n", "{x} {y} {z} -1210 {r} {g} {b}\n"),
    "excel.CSV": ("\ufeffX (m),Y (m),Z (m),Red,Green,Blue\r\n", "{x},{y},{z},{r},{g},{b}\r\n"),
    "pandas.csv": (",b,g,r,x,y,z\n", "7,{b},{g},{r},{x},{y},{z}\n"),
    "quoted.csv": ('"x", "y", "z", "r", "g", "b"\n', "{x}, {y}, {z}, {r}, {g}, {b},\n"),
    "gaps.csv": ("Scan 4\n\nx,y,z,r,g,b\n", "{x},{y},{z},{r},{g},{b}\n,,,,,\n \n"),
    "comment.xyz": ("# x, y, z, r, g, b\n", "{x} {y} {z} {r} {g} {b}\n"),
    "german.csv": ("x;y;z;r;g;b\n", "{xc};{yc};{zc};{r};{g};{b}\n"),
    "german.xyz": ("", "{xc} {yc} {zc} {r} {g} {b}\n"),
}


def text_of(cloud, header, row):
    def line(point, colour):
        values = dict(zip("xyzrgb", [*point, *colour], strict=True))
        values |= {f"{a}c": str(values[a]).replace(".", ",") for a in "xyz"}
        return row.format(**values, **{f"{c}f": values[c] / 255 for c in "rgb"})

    return (header + "".join(map(line, cloud.points.tolist(), cloud.colours.tolist()))).encode()


@pytest.mark.parametrize("name", TEXTS)
def test_text_in_each_dialect_gives_the_same_cloud(tmp_path, name):
    (tmp_path / name).write_bytes(text_of(CLOUD, *TEXTS[name]))
    found = read_cloud(tmp_path / name)
    np.testing.assert_array_equal(found.points, CLOUD.points)
    np.testing.assert_array_equal(found.colours, CLOUD.colours)


def test_a_compressed_pcd(tmp_path):
    packed = PointCloud.encode_rgb(CLOUD.colours)
    cloud = PointCloud.from_xyzrgb_points(np.column_stack([CLOUD.points, packed]))
    cloud.save(tmp_path / "a.pcd", encoding=Encoding.BINARY_COMPRESSED)
    found = read_cloud(tmp_path / "a.pcd")
    np.testing.assert_array_equal(found.points, CLOUD.points)
    np.testing.assert_array_equal(found.colours, CLOUD.colours)


@pytest.mark.parametrize("row", ["{x} {y} {z}\n", "{x} {y} {z} 0.5\n", "{x} {y} {z} 0.6 0 -0.8\n"])
def test_intensity_and_normals_are_not_taken_for_colour(tmp_path, row):
    (tmp_path / "a.xyz").write_bytes(text_of(CLOUD, "", row))
    assert read_cloud(tmp_path / "a.xyz").colours is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"3\n0 0 1\n0 1 1\n", "promises 3 points and 2 follow"),
        (b"0 0 1 9 9 9\n0 1 1 9", "cut off"),
        (b"x,y,z\nn/a,0,1\n0,0,1\n", "n/a"),
        (b"1 2 3 4 5\n", "5 columns need a header"),
        (b"name,age\nAda,36\n", "no rows of x, y and z"),
    ],
)
def test_bad_text_names_its_fault(tmp_path, data, cause):
    (tmp_path / "a.pts").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / "a.pts")


def test_mangled_text_is_read_or_refused(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    for name in list(TEXTS) * 40:
        data = bytearray(text_of(CLOUD.take(np.arange(3)), *TEXTS[name]).replace(b"1000\n", b"3\n"))
        for place in rng.integers(len(data), size=rng.integers(4)):
            data[place] = rng.choice(list(b' ,;\n"#-.0ex\xff\0'))
        (tmp_path / name).write_bytes(data)
        try:
            outcomes.add(bool(np.isfinite(read_cloud(tmp_path / name).points).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("units", ["mm", "cm"])
def test_other_units_are_noticed_and_can_be_named(tmp_path, capsys, pipeline, units):
    cloud = practice_cloud()
    np.save(
        tmp_path / "a.npy",
        np.hstack([cloud.points * {"mm": 1000, "cm": 100}[units], cloud.colours]),
    )
    command = ["complete", str(tmp_path / "a.npy"), "--output", str(tmp_path)]
    assert main(command) == (units == "mm") and "--units" in capsys.readouterr().err
    assert main([*command, "--units", units, "--picture"]) == 0
    (truss,) = json.loads((tmp_path / "a" / "trusses.json").read_text())["trusses"]
    assert_same_fruits(
        [fruit["center"] for fruit in truss["fruits"]], centres(pipeline(cloud)), 3e-4
    )


def test_yaml_as_people_type_it(tmp_path):
    text = "\ufeff---\r\n# mine\r\nmembers: pcn   # just one\r\nfruit_from:\r\n"
    text += "criterion: Consensus\r\nuncertainty_scale: 15e-1\r\n"
    (tmp_path / "é e.YML").write_bytes(text.encode())
    found = load_definition(str(tmp_path / "é e.YML"))
    assert (len(found.members), found.fruit_from, found.criterion, found.uncertainty_scale) == (
        1,
        (),
        "consensus",
        1.5,
    )


def test_headers_that_claim_too_much_are_refused_under_a_memory_cap(tmp_path):
    many = 2_000_000_000
    pcd = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
    pcd += "WIDTH {0}\nHEIGHT 1\nPOINTS {0}\nDATA {1}\n"
    ply = "ply\nformat binary_little_endian 1.0\nelement vertex {}\nproperty float x\nend_header\n"
    (tmp_path / "a.pcd").write_text(pcd.format(many, "binary"))
    (tmp_path / "b.ply").write_text(ply.format(many))
    (tmp_path / "c.pts").write_text(f"{many}\n0 0 1\n")
    np.lib.format.open_memmap(tmp_path / "d.npy", "w+", "f4", (30_000_000, 3))  # a sparse file
    (tmp_path / "e_depth.png").write_text("unread")
    (tmp_path / "camera_info.yaml").write_text(
        "{width: 50000, height: 50000, k: [9, 0, 9, 0, 9, 9]}"
    )
    (tmp_path / "f.pcd").write_bytes(
        pcd.format(1, "binary_compressed").encode() + struct.pack("<II", 4, 2**32 - 1) + b"abcd"
    )
    program = "import sys; from pcc_ensemble_ros.cli.main import main; sys.exit(main())"
    files = sorted(path.name for path in tmp_path.glob("?[._]*"))
    done = subprocess.run(
        [sys.executable, "-c", program, "complete", *files, "--output", "out", "--device", "cpu"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30)),
    )
    lines = done.stderr.splitlines()
    assert done.returncode == 1 and len(lines) == 6
    assert all(name in line for name, line in zip(files, lines, strict=True))
    assert all("a frame may have 25,000,000" in line for line in lines[:5])
