"""--precision and --tune, and the pictures."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.cli.command import DIGITS, PREHEAT, SEVEN, model, preheat, replaced, report
from tools.cases.case import check_case, sqnr_db
from tools.cases.runners import preheat_runner

SVG = "{http://www.w3.org/2000/svg}"


def scores(folder, *flags):
    preheat("run", DIGITS, "-i", SEVEN, "-o", folder, *flags)
    return np.load(folder / "0.npy")


@pytest.mark.parametrize("precision", ["half", "int8"])
def test_verify_reports_what_a_lower_precision_loses(tmp_path, precision):
    full, lower = scores(tmp_path, "--disable-pass", "all"), scores(tmp_path, "--precision", precision)
    told = preheat("verify", DIGITS, "-i", SEVEN, "--precision", precision)
    assert lower.argmax() == 7
    assert float(re.search(r"([\d.]+) dB", told)[1]) == pytest.approx(sqnr_db(lower, full), abs=0.1)


def test_each_precision_has_its_own_plan():
    sizes = [report("inspect", DIGITS, "--precision", name)["plan_bytes"] for name in ("full", "int8", "full")]
    assert sizes[0] == sizes[2] > sizes[1]


@pytest.mark.parametrize("case", ["basic/mlp", "basic/encoder_layer", "dynamic/batch"])
def test_a_tuned_plan_gives_the_same_answers(case):
    check_case(model(case).parent, preheat_runner(PREHEAT, ["--tune"]))


@pytest.mark.parametrize("flags", [["--tune"], ["--precision", "half"]])
def test_neither_applies_to_a_saved_plan_or_to_firmware(tmp_path, flags):
    preheat("prepare", DIGITS, "-o", tmp_path / "saved.plan", *flags)
    assert "already prepared" in preheat("inspect", tmp_path / "saved.plan", *flags, status=1)
    assert "the target 'cortex-m4'" in preheat("inspect", DIGITS, "--target", "cortex-m4", *flags, status=1)


def test_a_trace_has_the_profiles_nodes_one_after_another(tmp_path):
    profile = report("bench", DIGITS, "--profile", "--seconds", 0, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [node["kernel"] for node in profile["nodes"]]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    assert profile["peak_gflops"] > 0
    for node in profile["nodes"]:
        assert (node["gflops"] > 0) == bool(re.search("conv|matmul", node["kernel"]))


def test_the_arenas_chart_has_a_block_for_each_result(tmp_path):
    preheat("inspect", DIGITS, "--arena", tmp_path / "arena.svg")
    titles = [title.text for title in ElementTree.parse(tmp_path / "arena.svg").iter(SVG + "title")]
    for node in report("bench", DIGITS, "--profile", "--seconds", 0)["nodes"]:
        assert any(f"{node['output']}, node {node['index']} ({node['kernel']}" in title for title in titles)


def test_a_name_from_the_file_stays_text_in_the_chart(tmp_path):
    odd = replaced(DIGITS, tmp_path, (b"forward", b"<b>&'\x01\xff"))
    preheat("inspect", odd, "--arena", tmp_path / "arena.svg")
    assert "<b>&" in next(ElementTree.parse(tmp_path / "arena.svg").iter(SVG + "text")).text
