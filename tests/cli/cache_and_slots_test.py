"""`preheat cache`, and the options for replacing weights and for files without shapes."""

import numpy as np
import pytest

from tests.cli.command import DIGITS, model, preheat, report, saved
from tools.cases.case import FIXTURES

SLOTS = FIXTURES.parent / "slots"
ANSWERS = dict(np.load(SLOTS / "answers.npz"))
SOURCES = {"pte": [SLOTS / "model.pte", "--data", SLOTS / "weights.ptd"], "ptl": [SLOTS / "model.ptl"]}


def test_cache_lists_each_plan_with_its_model(tmp_path):
    assert report("cache", "list")["plans"] == []
    odd = tmp_path / 'a "model"\n.pte'
    odd.write_bytes(DIGITS.read_bytes())
    sizes = {str(path): report("inspect", path)["plan_bytes"] for path in (model("basic/mlp"), odd)}
    listed = report("cache", "list")
    assert {plan["model"]: plan["bytes"] for plan in listed["plans"]} == sizes
    assert listed["bytes"] == sum(sizes.values())
    assert "superseded" not in preheat("cache", "list")
    odd.unlink()
    assert [line.endswith("(superseded)") for line in preheat("cache", "list").splitlines()].count(True) == 1


def test_cache_clear_removes_only_plans(tmp_path):
    preheat("inspect", DIGITS, "--cache", tmp_path)
    (tmp_path / "0123456789abcdef.plan.tmp").write_text("left by a killed writer")
    preheat("prepare", DIGITS, "-o", tmp_path / "saved.plan")
    (tmp_path / "link").symlink_to("saved.plan")
    assert preheat("cache", "clear", "--cache", tmp_path).startswith("Removed 1 Plan,")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "saved.plan"]
    assert preheat("cache", "clear", "--cache", tmp_path / "absent").startswith("Removed 0 Plans")
    preheat("cache", status=2)


def test_cache_limit_evicts():
    preheat("inspect", DIGITS)
    preheat("inspect", model("basic/mlp"), "--cache-limit", 1)
    assert [plan["model"] for plan in report("cache", "list")["plans"]] == [str(model("basic/mlp"))]


def test_check_weights_refuses_a_damaged_saved_plan(tmp_path):
    plan = tmp_path / "saved.plan"
    preheat("prepare", DIGITS, "-o", plan)
    preheat("inspect", plan, "--check-weights")
    contents = bytearray(plan.read_bytes())
    contents[-200] ^= 1
    plan.write_bytes(contents)
    assert "checksum of its weights" in preheat("inspect", plan, "--check-weights", status=1)


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("label", ["norm", "branch"])
def test_replace_reaches_run_and_prepare(tmp_path, kind, label):
    words = [*SOURCES[kind], "--replace", SLOTS / f"{label}.safetensors"]
    preheat("prepare", *words, "-i", "f32[1,3,6,6]", "-o", tmp_path / "saved.plan")
    for source in (words, [tmp_path / "saved.plan"]):
        preheat("run", *source, "-i", saved(tmp_path, ANSWERS["inputs"][0]), "-o", tmp_path)
        np.testing.assert_allclose(np.load(tmp_path / "0.npy"), ANSWERS[label][0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", SOURCES)
def test_inspect_lists_slots(kind):
    assert "branch_norm.running_mean" in preheat("inspect", *SOURCES[kind], "--slots")
    slots = {slot["name"]: slot for slot in report("inspect", *SOURCES[kind], "--slots")["slots"]}
    assert slots["left.weight"]["sizes"] == [5, 4]


def test_a_file_without_shapes_asks_for_them():
    assert "-i 'f32[1,3,224,224]'" in preheat("bench", *SOURCES["ptl"], status=1)
    assert report("bench", *SOURCES["ptl"], "-i", "f32[2, 3, 8, 8]", "--seconds", 0)["arena_bytes"] > 0
    assert "is no type" in preheat("bench", *SOURCES["ptl"], "-i", "f32[2,x]", status=1)
