"""Clouds as PCL, the RealSense Viewer, PDAL, CloudCompare and pandas write them."""

import struct

import numpy as np
import pytest
from pypcd4 import Encoding, PointCloud
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud_files import read_cloud

RNG = np.random.default_rng(0)
COUNT = 6
POINTS = RNG.uniform([-0.1, -0.1, 0.4], [0.1, 0.1, 0.5], (COUNT, 3)).astype(np.float32)
COLOURS = RNG.integers(256, size=(COUNT, 3), dtype=np.uint8)
TURN = Rotation.from_euler("xyz", [20, -50, 110], degrees=True)
PLACE = [0.5, -0.25, 1.0]
XYZ = "property float x\nproperty float y\nproperty float z\n"
RGB = "property uchar red\nproperty uchar green\nproperty uchar blue\n"
FACES = "element face {}\nproperty list uchar int vertex_indices\n"
CAMERA = "element camera 1\n" + "".join(
    f"property float {name}{axis}\n"
    for name in ("view_p", "x_axis", "y_axis", "z_axis")
    for axis in "xyz"
)


def values():
    for index, ((x, y, z), (r, g, b)) in enumerate(
        zip(POINTS.tolist(), COLOURS.tolist(), strict=True)
    ):
        yield {"i": index, "x": x, "y": y, "z": z, "r": r, "g": g, "b": b} | {
            "rgb": r << 16 | g << 8 | b,
            "rf": r / 255,
            "gf": g / 255,
            "bf": b / 255,
        }


def text(row):
    return "".join(row.format(**each) for each in values()).encode()


def binary(layout, names):
    return b"".join(struct.pack(layout, *map(each.get, names.split())) for each in values())


def ply(encoding, declared, body):
    top = f"ply\nformat {encoding} 1.0\ncomment é\nelement vertex {COUNT}\n{declared}end_header\n"
    return top.encode() + body


def pcd(declared, encoding, body):
    return f"{declared}WIDTH {COUNT}\nHEIGHT 1\nPOINTS {COUNT}\nDATA {encoding}\n".encode() + body


def faces(*corners):
    return b"".join(struct.pack(f"<B{count}i", count, *range(count)) for count in corners)


LITTLE = "binary_little_endian"
VERTICES = binary("<3f3B", "x y z r g b")
ROWS = text("{x} {y} {z} {r} {g} {b}\n")
PACKED = "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 1\n"
DOUBLES = "FIELDS X Y Z Red Green Blue\nSIZE 8 8 8 8 8 8\nTYPE F F F F F F\n"
BINARY = {
    "pcl.ply": ply(
        LITTLE,
        XYZ + RGB + "element face 0\n" + CAMERA,
        VERTICES + struct.pack("<12f", 0, 0, 0, *np.eye(3).ravel()),
    ),
    "pcl padded.ply": ply(
        LITTLE,
        XYZ + "property list uint uchar _\n" + RGB + "property list uint uchar _\n",
        b"".join(
            struct.pack("<3fI4x3BI2x", *point, 4, *colour, 2)
            for point, colour in zip(POINTS, COLOURS, strict=True)
        ),
    ),
    "mesh.ply": ply(LITTLE, XYZ + RGB + FACES.format(5), VERTICES + faces(3, 3, 4, 0, 3)),
    "faces first.ply": ply(LITTLE, XYZ + RGB, faces(4, 3) + VERTICES).replace(
        b"element vertex", FACES.format(2).encode() + b"element vertex"
    ),
    "sized types.ply": ply(
        LITTLE, XYZ.replace("float", "float32") + RGB.replace("uchar", "uint8"), VERTICES
    ),
    "pdal.pcd": pcd(DOUBLES, "binary", binary("<6d", "x y z r g b")),
    "ros padded.pcd": pcd(
        "FIELDS x y z _ rgb _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\nCOUNT 1 1 1 4 1 12\n",
        "binary",
        binary("<3f4xI12x", "x y z rgb"),
    ),
}
OTHERS = {
    "final newline.ply": ply(LITTLE, XYZ + RGB, VERTICES + b"\r\n"),
    "realsense.ply": ply(
        "ascii", XYZ + RGB + FACES.format(1), text("{x} {y} {z} \n{r} {g} {b} \n") + b"3 0 1 2 \n"
    ),
    "notepad.ply": b"\xef\xbb\xbf" + ply("ascii", XYZ + RGB, ROWS + b"\n\n"),
    "page padded.pcd": pcd(PACKED, "binary", binary("<3fI", "x y z rgb") + bytes(4000)),
    "spaces.pcd": pcd(PACKED, "ascii", text("{x}  {y}\t{z} {rgb} \n")),
    "whole floats.pcd": pcd(PACKED.replace("F U", "F F"), "ascii", text("{x} {y} {z} {rgb}.0\n")),
    "pdal text.pcd": pcd(DOUBLES, "ascii", text("{x} {y} {z} {r}.00 {g}.00 {b}.00 \n")),
    "cloudcompare.txt": f"//X Y Z R G B\n{COUNT}\n".encode() + ROWS,
    "cloudcompare.asc": b"//X,Y,Z,Rf,Gf,Bf,Scalar field\n" + text("{x},{y},{z},{rf},{gf},{bf},1\n"),
    "pandas.csv": b"x,y,z,r,g,b\n,,,9,9,9\n" + ROWS.replace(b" ", b",") + b"1,1,,,,\n",
    "pandas.tsv": b"\tx\ty\tz\tr\tg\tb\n9\t\t\t\t9\t9\t9\n"
    + text("{i}\t{x}\t{y}\t{z}\t{r}\t{g}\t{b}\n"),
    "pandas unnamed.csv": b",0,1,2,3,4,5\n" + text("{i},{x},{y},{z},{r},{g},{b}\n"),
    "pandas packed.csv": b"kind,x,y,z,rgb\n" + text('"leaf, old",{x},{y},{z},{rgb}\n'),
    "latin.xyz": b"# Gew\xe4chshaus\n" + ROWS,
    "aligned.xyz": text("  {x}\t\t{y}\t{z}   {r} {g} {b}\n"),
    "label.xyz": text("{x} {y} {z} {r} {g} {b} 0\n"),
    "alpha.pts": text("{x} {y} {z} {r} {g} {b} 255\n"),
    "intensity.xyz": text("{x} {y} {z} 0.{i}5 {r} {g} {b}\n"),
    "intensity.pts": text("{x} {y} {z} {i} {r} {g} {b}\n"),
    "normals first.xyz": text("{x} {y} {z} 0.6 0 0.8 {r} {g} {b}\n"),
}
FILES = BINARY | OTHERS


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return read_cloud(tmp_path / name)

    return read


@pytest.mark.parametrize("name", FILES)
def test_each_writer_s_file_gives_the_same_cloud(read, name):
    cloud = read(name, FILES[name])
    np.testing.assert_array_equal(cloud.points, POINTS)
    np.testing.assert_array_equal(cloud.colours, COLOURS)
    assert cloud.camera is None


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_file_that_lacks_any_bytes_is_refused(read, name):
    for kept in range(len(FILES[name]) - 1, 0, -3):
        with pytest.raises(InputError, match="cut off"):
            read(name, FILES[name][:kept])


def test_a_cut_compressed_pcd_is_refused(tmp_path, read):
    cloud = PointCloud.from_xyz_points(np.tile(POINTS, (20, 1)))
    cloud.save(tmp_path / "a.pcd", encoding=Encoding.BINARY_COMPRESSED)
    assert len(read_cloud(tmp_path / "a.pcd")) == 20 * COUNT
    with pytest.raises(InputError, match="cut off"):
        read("b.pcd", (tmp_path / "a.pcd").read_bytes()[:-1])


def test_long_runs_of_mixed_faces_are_skipped_exactly(read):
    corners = [3] * 2500 + RNG.integers(5, size=200).tolist()
    body = VERTICES + faces(*corners) + struct.pack("<12f", *PLACE, *np.eye(3).ravel())
    cloud = read("a.ply", ply(LITTLE, XYZ + RGB + FACES.format(len(corners)) + CAMERA, body))
    assert cloud.camera.translation.tolist() == PLACE


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", text("{x} {y} {z} {r} {g} {b} {i}\n"), "may start at column 4 or 5"),
        ("a.csv", text("{i},{x},{y},{z},{r},{g},{b}\n"), "x or the row's number"),
        ("a.xyz", text("{r} {g} {b} {x} {y} {z}\n"), "6 columns need a header"),
        ("a.txt", b"x y z r g b\n" + text("{i} {x} {y} {z} {r} {g} {b}\n"), "line 2 has more"),
        ("a.csv", b"x,y,z,x\n" + text("{x},{y},{z},{i}\n"), "names a column twice"),
        ("a.csv", b"x,y,z,r,g\n0,0,1,5,5\n", "it lacks b"),
        ("a.csv", b"x,y,z,r,g,b\n0,0,1,5,5,\n", "lack a colour"),
        ("a.xyz", b"0 0 1\n" * 4500 + b"0 0 one\n", "line 4501 is not a point"),
        ("a.csv", b"x,y,z,label\n0,0,1,5\n0,1,1", "line 3 has 3 of 4"),
        ("a.txt", b"//X Y Z R G B\n7\n" + ROWS, "promises 7 points and 6 follow"),
        ("a.txt", ROWS.decode().encode("utf-16"), "UTF-8"),
        ("a.ply", ply("ascii", XYZ, ROWS), "more data than its header"),
        ("a.ply", ply(LITTLE, XYZ, VERTICES), "more data than its header"),
        ("a.pcd", pcd(PACKED, "ascii", ROWS), "more data than its header"),
        ("a.pcd", pcd(PACKED, "ascii", text("{x} {y} {z} nan\n")), "written as nan"),
        ("a.ply", ply("ascii", XYZ + RGB + CAMERA, ROWS + b"1 " * 12), "not a position and a"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


def test_a_long_file_with_a_gap_keeps_every_row_in_order(read):
    cloud = read("a.xyz", ROWS * 500 + b"\n# paused\n" + ROWS * 500)
    np.testing.assert_array_equal(cloud.points, np.tile(POINTS, (1000, 1)))
    np.testing.assert_array_equal(cloud.colours, np.tile(COLOURS, (1000, 1)))


def seen_from(viewpoint):
    stated = f"{PACKED}VIEWPOINT {' '.join(map(str, viewpoint))}\n"
    return pcd(stated, "binary", binary("<3fI", "x y z rgb"))


@pytest.mark.parametrize("name", ["a.pcd", "a.ply"])
def test_the_camera_s_place_is_read_and_kept(read, name):
    pose = np.array([*PLACE, *TURN.as_matrix().ravel()], "<f4")
    files = {
        "a.pcd": seen_from([*PLACE, *np.roll(TURN.as_quat(), 1)]),
        "a.ply": ply(LITTLE, XYZ + RGB + CAMERA, VERTICES + pose.tobytes()),
    }
    camera = read(name, files[name]).take(np.arange(2)).camera
    np.testing.assert_allclose(camera(POINTS), TURN.apply(POINTS) + PLACE, atol=1e-6)


@pytest.mark.parametrize("quaternion", [(0, 1, 0, 0), (0, 0, 0, 0)])
def test_the_half_turn_that_pcl_s_grabbers_state_leaves_a_cloud_optical(read, quaternion):
    viewpoint = find_viewpoint(
        read("a.pcd", seen_from([0, 0, 0, *quaternion])), camera_needed=False
    )
    np.testing.assert_allclose(viewpoint.axes, np.eye(3), atol=1e-9)


def test_a_mangled_file_is_read_or_refused(read):
    rng = np.random.default_rng(1)
    outcomes = set()
    for name in list(FILES) * 15:
        content = np.frombuffer(FILES[name], np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.choice(list(b" \n-09e\xff\0"), 2)
        try:
            outcomes.add(bool(np.isfinite(read(name, content.tobytes()).points).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
