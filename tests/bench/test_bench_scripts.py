"""The scripts that users run on their own models. The peers are not needed."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import oar
from support.models import Weight, one_op

BENCH = Path(__file__).resolve().parents[2] / "bench"
BRIEFLY = ["--starts", "1", "--rounds", "1", "--seconds", "0"]


def script(name, *args, code=0):
    command = [sys.executable, BENCH / name, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    import compare

    return compare


@pytest.fixture
def model(tmp_path):
    x, w = np.ones((2, 8), np.float32), np.ones((8, 4), np.float32)
    return one_op("matmul_v2", X=x, Y=Weight(w)).save(tmp_path)


def test_compare_times_each_runtime(model):
    text = script("compare.py", model.parent, "--shape", "5,8", "--runtimes", "oar", *BRIEFLY)
    (row,) = (line.split() for line in text.splitlines() if line.startswith("oar "))
    assert "[5, 8]" in text
    assert all(float(row[column]) > 0 for column in (1, 4, 8))


def test_compare_says_what_is_wrong(model):
    assert "no input 'y'" in script("compare.py", model, "--shape", "y=5,8", code=1)
    assert "found no program" in script("compare.py", model.parent / "absent", code=1)
    text = script("compare.py", model, "--shape", "5,7", "--runtimes", "oar", *BRIEFLY, code=1)
    assert "fails:" in text


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([1.0, -4.5], [1.0, -4.0], 0.125),
        ([np.nan, np.inf, 3.0], [np.nan, np.inf, 2.0], 0.5),
        ([np.nan, 2.0], [1.0, 2.0], np.inf),
        ([1e-9], [0.0], np.inf),
        ([1001], [1000], np.inf),
        ([1.0], [1.0, 1.0], np.inf),
        ([], [], 0),
        (2.0, 2.0, 0),
    ],
)
def test_the_distance_between_outputs(compare, ours, theirs, expected):
    assert compare.distance([np.array(ours)], [np.array(theirs)]) == expected


def test_speed_is_against_the_fastest_peer_that_agrees(compare, capsys):
    def entrant(name, seconds, error):
        return compare.Entrant(name, times=[seconds], starts=[(1, 1, 1)], error=error)

    peers = [entrant("paddle", 4, 0), entrant("onnxruntime", 3, 0), entrant("openvino", 1, 0.1)]
    compare.print_report([entrant("oar", 2, 1e-3), *peers], "paddle-plain")
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert "1.50x" in rows["oar"]
    assert [name for name, row in rows.items() if "DISAGREES" in row] == ["openvino"]


def test_new_shapes_grow_only_along_free_axes(compare):
    feed = {"image": np.ones((1, 3, 48, 64)), "fixed": np.ones(2)}
    ports = [oar.Port("image", "float32", (-1, 3, 48, -1)), oar.Port("fixed", "float32", (2,))]
    assert next(compare.other_shapes(ports, feed)) == {"image": [1, 3, 48, 96], "fixed": [2]}
    assert not list(compare.other_shapes(ports[1:], feed))


def test_roofline_bounds_each_step(model):
    text = script("roofline.py", model, "--shape", "100000,8", "--threads", "1", "--runs", "1")
    (row,) = (line.split() for line in text.splitlines() if "matmul_v2" in line)
    seconds, arithmetic, memory, spare = map(float, row[:4])
    assert min(arithmetic, memory) > 0
    assert spare == pytest.approx(max(seconds - max(arithmetic, memory), 0), abs=0.002)


def test_the_chart_has_a_bar_for_each_ratio(tmp_path):
    page, chart = tmp_path / "page.md", tmp_path / "chart.svg"
    page.write_text(
        "| Other | auto |\n|---|---|\n| a | 9 |\n\n"
        "| Model | ms | `auto` |  fast |\n|---|---|---|---|\n"
        "| <a&b> | 7 | **1.5x** | 3 |\n| c | 8 | 0.75 | fails |\n"
    )
    script("chart.py", page, "auto", "fast", "-o", chart)
    svg = ElementTree.parse(chart).getroot()
    widths = [float(shape.get("width")) for shape in svg if shape.get("height") == "12"]
    assert np.divide(widths, widths[0]) == pytest.approx([1, 2, 0.5], abs=0.01)
    assert "<a&b>" in [shape.text for shape in svg]
    assert "no table" in script("chart.py", page, "exact", "-o", chart, code=1)
