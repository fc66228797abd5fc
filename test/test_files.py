import numpy as np
import pytest
from PIL import Image

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.camera_info import read_camera_info
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.cloud_files import read_cloud, write_ply
from pcc_ensemble_ros.io.depth_image import read_depth_image

POINTS = np.array([[0.125, -0.25, 0.5], [0, 0.5, 1], [-1, 0.25, 2]], np.float32)
COLOURS = np.array([[255, 0, 51], [200, 30, 10], [0, 255, 102]], np.uint8)
PACKED = (COLOURS @ [1 << 16, 1 << 8, 1]).astype(np.uint32)


def lines(*columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


def pcd(data, body, size=4, colour="F"):
    return (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS x y z rgb\nSIZE {size} {size} {size} 4\n"
        f"TYPE F F F {colour}\nCOUNT 1 1 1 1\nWIDTH 3\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\n"
        f"POINTS 3\nDATA {data}\n"
    ).encode() + body


def ply(encoding, body, position="float", colour="uchar"):
    properties = [f"{position} {a}" for a in "xyz"] + [
        f"{colour} {c}" for c in ("red", "green", "blue")
    ]
    header = "".join(f"property {line}\n" for line in properties)
    return f"ply\nformat {encoding} 1.0\nelement vertex 3\n{header}end_header\n".encode() + body


def binary(formats, *columns):
    return np.rec.fromarrays(columns, formats=formats).tobytes()


FILES = {
    "binary.pcd": pcd("binary", binary("f4,f4,f4,u4", *POINTS.T, PACKED)),
    "double.PCD": pcd("binary", binary("f8,f8,f8,u4", *POINTS.T, PACKED), size=8),
    "text.pcd": pcd("ascii", lines(*POINTS.T, PACKED), colour="U"),
    "text float.pcd": pcd("ascii", lines(*POINTS.T, PACKED.view(np.float32))),
    "text opaque.pcd": pcd("ascii", lines(*POINTS.T, PACKED | 255 << 24), colour="U"),
    "windows.pcd": pcd("ascii", lines(*POINTS.T, PACKED), colour="U").replace(b"\n", b"\r\n"),
    "text.ply": ply("ascii", lines(*POINTS.T, *COLOURS.T)),
    "windows é.ply": ply("ascii", lines(*POINTS.T, *COLOURS.T)).replace(b"\n", b"\r\n"),
    "float colour.ply": ply("ascii", lines(*POINTS.T, *COLOURS.T / 255), "double", "float"),
    "big.ply": ply(
        "binary_big_endian",
        binary(">f8,>f8,>f8,>u2,>u2,>u2", *POINTS.T, *COLOURS.T.astype(int) * 257),
        "double",
        "ushort",
    ),
}


def assert_is_the_sample(cloud):
    np.testing.assert_array_equal(cloud.points, POINTS)
    np.testing.assert_array_equal(cloud.colours, COLOURS)


@pytest.mark.parametrize("name", FILES)
def test_every_spelling_gives_the_same_cloud(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert_is_the_sample(read_cloud(tmp_path / name))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.filterwarnings("ignore")
def test_a_file_cut_anywhere_before_its_last_number_is_refused(tmp_path, name):
    for kept in range(len(FILES[name]) - 23):
        (tmp_path / name).write_bytes(FILES[name][:kept])
        with pytest.raises(InputError, match=r"cut off|empty"):
            read_cloud(tmp_path / name)


@pytest.mark.parametrize("white", [1, 255])
def test_npy_rows(tmp_path, white):
    np.save(tmp_path / "a.npy", np.hstack([POINTS, COLOURS / 255 * white])[None])
    assert_is_the_sample(read_cloud(tmp_path / "a.npy"))


def test_npy_of_another_shape_or_with_a_pickle_is_refused(tmp_path):
    np.save(tmp_path / "wide.npy", np.ones((3, 5)))
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    with pytest.raises(InputError, match=r"shape is \(3, 5\)"):
        read_cloud(tmp_path / "wide.npy")
    with pytest.raises(InputError, match="pickle"):
        read_cloud(tmp_path / "pickle.npy")


def test_a_written_ply_reads_back(tmp_path):
    write_ply(tmp_path / "a.ply", Cloud(POINTS, COLOURS), {"uncertainty": POINTS[:, 0]})
    assert_is_the_sample(read_cloud(tmp_path / "a.ply"))


@pytest.mark.parametrize(
    "text",
    [
        "width: 4\nheight: 2\nK: [10, 0, 1, 0, 20, 0, 0, 0, 1]\n---\n",
        "\ufeffwidth: 4\r\nheight: 2\r\nk:\r\n"
        + "".join(f"- {v}\r\n" for v in (10, 0, 1, 0, 20, 0)),
        "image_width: 4\nimage_height: 2\ncamera_matrix: {data: [1e1, 0, 1, 0, 20, 0, 0, 0, 1]}",
    ],
)
def test_a_depth_image_with_each_spelling_of_camera_info(tmp_path, text):
    depth, colour, info = (tmp_path / name for name in ("d.png", "c.png", "i.yaml"))
    info.write_bytes(text.encode())
    Image.fromarray(np.array([[0, 0, 0, 0], [0, 0, 0, 500]], np.uint16)).save(depth)
    Image.new("RGBA", (4, 2), (200, 10, 20, 255)).save(colour)
    cloud = read_depth_image(depth, colour, info)
    np.testing.assert_allclose(cloud.points, [[0.1, 0.025, 0.5]])
    assert cloud.colours.tolist() == [[200, 10, 20]]

    with pytest.raises(InputError, match="not a depth image"):
        read_depth_image(colour, colour, info)
    Image.new("RGB", (8, 4)).save(colour)
    with pytest.raises(InputError, match="must be aligned"):
        read_depth_image(depth, colour, info)


def test_an_uncalibrated_camera_is_refused(tmp_path):
    (tmp_path / "i.yaml").write_text("width: 4\nheight: 2\nk: [0, 0, 0, 0, 0, 0, 0, 0, 0]")
    with pytest.raises(InputError, match="not calibrated"):
        read_camera_info(tmp_path / "i.yaml")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
