import numpy as np
import pytest

from gpuweyl import io

POINTS = [[1.5, -2.25], [30.5, 4.0], [5.75, 6.5]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return io.read_points(tmp_path / "in.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2.25\n30.5,4\n5.75,6.5",
        "  1.5e0   -2.25\n30.5\t4\n\n5.75 6.5\n",
        "1,5 -2,25\n30,5 4\n5,75 6,5\n",
        "\ufeffa;b\r\n1,5;−2,25\r\n30,5;4\r\n5,75;6,5\r\n;\r\n",
        "# made on day 2 of 3\n# a b\n1.5 -2.25\n30.5 4\n5.75 6.5\n",
        "Points of run 7\n\n1.5, -2.25\n30.5, 4\n5.75, 6.5\n",
        "Survey, north\nY [mm],area,X [mm]\n-2.25,9.5,1.5\n4,8.5,30.5\n6.5,7.5,5.75\n",
        ",0,1\n0,1.5,-2.25\n1,30.5,4.0\n2,5.75,6.5\n",
        "CustomerID,age,mass index\n7,1.5,-2.25\n3,30.5,4\n9,5.75,6.5\n",
        "name,2019,2020\na,1.5,-2.25\nb,30.5,4\nc,5.75,6.5\n",
        "Cell ID,a,b,class,,\n7,1.5,-2.25,0,,\n3,30.5,4,1,,\n9,5.75,6.5,1,,\n",
        '"a","b"\n"1,5","-2,25"\n"30,5","4"\n"5,75","6,5"\n',
    ],
)
def test_forms(read, text):
    assert read(text).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("x,y\n1.5,\n2,3\n4,5\n", "line 2 has '' for y"),
        ("NA,1.5\n2.5,3.5\n4.5,5.5\n", "line 1 has 'NA'"),
        ("a,b,c\n1.5,2.5,nan\n2.5,3.5,nan\n4.5,5.5,1.5\n", "line 2 has 'nan' for c"),
        ("a,b,c\n1.5,2.5,3 mm\n2.5,3.5,4 mm\n", "line 2 has '3 mm'"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "decimal comma"),
        ("a;b\n1.234;2.345\n", "to say which"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "a header or a row"),
        ("1 1.5 2.5\n2 3.5 4.5\n3 5.5 6.5\n", "column 1 .* --columns 2,3"),
        ("1.5 2.5 0\n3.5 4.5 1\n5.5 6.5 1\n", "column 3 .* --columns 1,2"),
        ("cell,a,b\n3,10,70\n1,40,20\n2,90,50\n", "cell .* --columns 2,3"),
        ("name,label\na,1\nb,2\n", "no column looks like a coordinate"),
    ],
)
def test_errors_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"in.csv: .*{cause}"):
        read(text)


def test_columns_by_name_or_position(read):
    text = "Sample ID,a,B,c,note\n007,1,2,3,first\n008,4,5,6,second\n"
    for columns in (["c", "b"], [4, 3], ["4", "B"]):
        table = read(text, columns=columns)
        assert table.points.tolist() == [[3, 2], [6, 5]]
        assert table.columns == ["c", "B"]
        assert table.identifiers == {"Sample ID": ["007", "008"], "note": ["first", "second"]}
    for columns, cause in ([0], "no column '0'"), (["d"], "choose from"), ([2, "a"], "twice"):
        with pytest.raises(ValueError, match=cause):
            read(text, columns=columns)


@pytest.mark.parametrize("delimiter", ",\t ")
def test_long_tables_are_read_like_short_ones(read, delimiter):
    points = np.random.default_rng(0).normal(size=(700, 2))
    rows = [
        f'"p {i}"{delimiter}{x!r}{delimiter}{y!r}\n' for i, (x, y) in enumerate(points.tolist())
    ]
    for extra in "", "# a remark\n":
        table = read("".join([*rows[:600], extra, *rows[600:]]))
        assert (table.points == points).all()
        assert table.identifiers == {"column 1": [f"p {i}" for i in range(700)]}
    for last in ("p", "inf", "1.5"), ("Total", "1.5", "1.5"), ("p", "1.5"):
        with pytest.raises(ValueError, match="line 701"):
            read("".join(rows) + delimiter.join(last))


def test_npy(tmp_path):
    path = tmp_path / "in.npy"
    np.save(path, np.column_stack([POINTS, [0, 1, 1]]).astype(">f4"))
    assert io.read_points(path, columns=[1, 2]).points.tolist() == POINTS
    with pytest.raises(ValueError, match="column 3"):
        io.read_points(path)
    for array, cause in (
        ([[1, np.nan]], "nan at"),
        ([{}], "dtype object"),
        (np.ones((0, 2)), "shape"),
    ):
        np.save(path, array)
        with pytest.raises(ValueError, match=cause):
            io.read_points(path)


def test_labels_as_text_run_no_formula(tmp_path):
    identifiers = {"=name": ["=1+1", "a, b", "-2+3"], "label": ["-1", "@x", "007"]}
    io.write_labels(tmp_path / "out.csv", [0, -1, 1], identifiers=identifiers)
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=name,input_label,label",
        "'=1+1,-1,0",
        '"a, b",\'@x,-1',
        "'-2+3,007,1",
    ]
    with pytest.raises(FileExistsError):
        io.write_labels(tmp_path / "out.csv", [0])


def test_label_images_are_exact(tmp_path):
    labels = np.arange(300 * 300, dtype=np.int32).reshape(300, 300)
    io.write_labels(tmp_path / "many.tif", labels)
    assert (io.read_image(tmp_path / "many.tif") == labels).all()
    io.write_labels(tmp_path / "few.png", labels[:200])
    with pytest.raises(ValueError, match="cannot hold labels of shape"):
        io.write_labels(tmp_path / "none.png", labels[:0])
    assert (io.read_image(tmp_path / "few.png") == labels[:200]).all()
    for name in "many.png", "many.jpg":
        with pytest.raises(ValueError, match=r"cannot hold .* \.tif"):
            io.write_labels(tmp_path / name, labels)
        assert not (tmp_path / name).exists()


def test_labels_one_pixel_wide(tmp_path):
    io.write_labels(tmp_path / "thin.png", np.arange(5)[:, None])
    assert io.read_image(tmp_path / "thin.png").tolist() == [[0], [1], [2], [3], [4]]


def test_decimal_commas_leave_labels_alone(read):
    table = read("name;x;y\n" + "a, b.png;1,5;-2,25\n" * 9)
    assert table.points.tolist() == [[1.5, -2.25]] * 9
    assert table.identifiers == {"name": ["a, b.png"] * 9}
    with pytest.raises(ValueError, match=r"line 11 has '1\.5'"):
        read("x;y\n" + "1,5;2\n" * 9 + "1.5;2\n")


def test_a_late_mark_that_may_separate_thousands(read):
    with pytest.raises(ValueError, match=r"line 602 has '1\.234' .* to say which"):
        read("x;y\n" + "1;2\n" * 600 + "1.234;2\n")


def test_a_late_fraction_is_not_cut_to_an_integer(read):
    assert read("x;y\n" + "1;2\n" * 9 + "3.75;4.5\n").points[-1].tolist() == [3.75, 4.5]


def test_quotes_after_a_space_are_removed_in_every_row(read):
    assert read("x, y, name\n" + '1.5, 2, "a b"\n' * 9).identifiers == {"name": ["a b"] * 9}
