import pytest
import typer

from gpuweyl.cli import values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("30", [30]),
        ("0,90,-90", [0, 90, -90]),
        ("[0, 90°; 180]", [0, 90, 180]),
        ("-4:4:4 180", [-4, 0, 4, 180]),
        ("10:0:-5", [10, 5, 0]),
        ("0:10:4", [0, 4, 8]),
        ("-5 .. 5", [-5, 0, 5]),
        ("0-15", [0, 5, 10, 15]),
        ("±2:2", [-2, 0, 2]),
        ("+-3", [-3, 0, 3]),
        ("-12:12", [-12, -8, -4, 0, 4, 8, 12]),
        ("0:360:120", [0, 120, 240]),
        ("-180:180:180", [-180, 0]),
    ],
)
def test_angles(text, expected):
    assert values.angles(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.8:1.2:0.1", [0.8, 0.9, 1, 1.1, 1.2]),
        (".9-1", [0.9, 0.95, 1]),
        ("50%,1,100%", [0.5, 1]),
        ("1..1", [1]),
    ],
)
def test_scales(text, expected):
    assert values.scales(text) == expected


@pytest.mark.parametrize(
    "text", ["", "big", "nan", "1:", "1:2:0", "0.8:0.1:1.2", "1:2:3:4", "1:9:0.0001", "0", "-1"]
)
def test_bad_scales(text):
    with pytest.raises(typer.BadParameter):
        values.scales(text)


def test_cells():
    assert [values.cells("auto"), values.cells("4")] == ["auto", 4]
    for text in ("0", "2.5", "many"):
        with pytest.raises(typer.BadParameter):
            values.cells(text)
