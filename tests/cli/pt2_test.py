"""What is particular to the archives of torch.export.save. tests/cases_test.py has their answers."""

import json
import zipfile

import numpy as np
import pytest

from tests.cli.command import PREHEAT, preheat, report, saved
from tests.cli.ptl_test import zipped_again
from tools.cases.case import FIXTURES, check_case, compare, read_case
from tools.cases.runners import run_calls

PT2 = FIXTURES.parent / "pt2"
AWKWARD = PT2 / "awkward.pt2"
NAMED = PT2 / "programs/named_ports"


def archive(case):
    return PT2 / case / "model.pt2"


def edited(source, folder, ending, change):
    """Returns a copy in which `change` has made new contents for the entries whose names have this ending."""
    return zipped_again(
        source,
        folder / "edited.pt2",
        edit=lambda name, contents: change(contents) if name.endswith(ending) else contents,
    )


def with_program(source, folder, change):
    def changed(contents):
        change(program := json.loads(contents))
        return json.dumps(program)

    return edited(source, folder, "models/model.json", changed)


def kernels(path, *inputs):
    nodes = report("bench", path, "--no-cache", "--seconds", "0.001", "--profile", *inputs)["nodes"]
    return [node["kernel"] for node in nodes]


def test_inspect_shows_names_and_symbolic_sizes():
    text = preheat("inspect", NAMED / "model.pt2")
    assert "f32[batch<=8,3,4,4]" in text
    described = report("inspect", NAMED / "model.pt2")
    assert [port["name"] for port in described["inputs"] + described["outputs"]] == ["image", "shift", "scores", "peak"]
    assert described["outputs"][1]["axes"] == [{"min": 0, "max": 8, "symbol": "batch", "factor": 1, "offset": 0}]


def test_inputs_may_be_named_in_any_order(tmp_path):
    case = read_case(NAMED)
    image, shift = (saved(tmp_path, x, f"in{i}.npy") for i, x in enumerate(case["calls"][0]["inputs"]))
    preheat("run", NAMED / "model.pt2", "-i", f"shift={shift}", "-i", f"image={image}", "-o", tmp_path / "out")
    compare(np.load(tmp_path / "out/0.npy"), case["calls"][0]["outputs"][0], case)
    assert "'offset'" in preheat("run", NAMED / "model.pt2", "-i", image, "-i", f"offset={shift}", status=1)


@pytest.mark.parametrize(
    ("case", "inputs", "words"),
    [
        ("named_ports", ["f32[2,3,4,3]", "f32[3]"], ["axis 3", "fixes it at 4"]),
        ("named_ports", ["f32[9,3,4,4]", "f32[3]"], ["axis 0", "at most 8"]),
        ("related_axes", ["f32[4,3]", "f32[7,3]"], ["axis 0", "multiple of 2"]),
        ("related_axes", ["f32[4,3]", "f32[6,3]"], ["axis 0", "8"]),
    ],
)
def test_a_size_that_the_export_rules_out_is_named(case, inputs, words):
    complaint = preheat("run", archive(f"programs/{case}"), *(f"--input={text}" for text in inputs), status=1)
    assert all(word in complaint for word in words), complaint


def test_a_guard_of_the_export_is_checked(tmp_path):
    guard = "L['image'].size()[0] % 2 == 0"
    path = with_program(NAMED / "model.pt2", tmp_path, lambda program: program.update(guards_code=[guard]))
    preheat("run", path, "-i", "f32[4,3,4,4]", "-i", "f32[3]")
    assert guard in preheat("run", path, "-i", "f32[3,3,4,4]", "-i", "f32[3]", status=1)


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_a_saved_plan_asks_for_a_bound(tmp_path, target):
    line = ["prepare", archive("programs/unbounded_length"), "--target", target, "-o", tmp_path / "saved.plan"]
    assert "--bound 0:1=SIZE" in preheat(*line, status=1)
    preheat(*line, "--bound", "0:1=12")


@pytest.mark.parametrize("form", ["", "_decomposed"])
def test_a_cache_is_updated_in_place(form):
    path = archive(f"programs/cache_by_index_copy{form}")
    nodes = report("bench", path, "--no-cache", "--seconds", "0.001", "--profile")["nodes"]
    assert [node["kernel"] for node in nodes if node["output"] == "f32[2,24,8]"] == ["blocked_scatter"]


def test_programs_are_methods_that_share_equal_weights():
    described = report("inspect", archive("twins/methods_share_weights"), "--slots")
    twin = report("inspect", FIXTURES / "state/methods_share_weights/model.pte")
    assert [method["method"] for method in described["methods"]] == [method["method"] for method in twin["methods"]]
    names = [slot["name"] for slot in described["slots"]]
    assert names and not any(name.startswith(method["method"] + ".") for name in names for method in twin["methods"])


def test_a_weight_is_replaced_by_its_name(tmp_path):
    weight = {"dtype": "F32", "shape": [8, 32], "data_offsets": [0, 1024]}
    bias = {"dtype": "F32", "shape": [8], "data_offsets": [1024, 1056]}
    header = json.dumps({"layers.2.weight": weight, "layers.2.bias": bias}).encode().ljust(256)
    contents = len(header).to_bytes(8, "little") + header + bytes(1024) + np.arange(8, dtype="<f4").tobytes()
    (tmp_path / "head.safetensors").write_bytes(contents)
    path = archive("programs/unbounded_length")
    preheat("run", path, "--replace", tmp_path / "head.safetensors", "-i", "f32[1,4,64]", "-o", tmp_path / "out")
    assert np.load(tmp_path / "out/0.npy").tolist() == [list(range(8))]


@pytest.mark.parametrize("form", ["", "_decomposed"])
@pytest.mark.parametrize(
    ("case", "kernel"),
    [("torchao_8da4w", "dynamic_matmul"), ("torchao_weights_with_zero_points", "weight_only_matmul")],
)
def test_torchao_weights_stay_integers(case, kernel, form):
    assert kernel in kernels(archive(f"programs/{case}{form}"))


@pytest.mark.parametrize("case", ["dynamic_linear", "static_per_channel_decomposed"])
def test_a_quantized_model_gets_the_kernels_of_its_twin(case):
    twin = FIXTURES / "quantized" / case.removesuffix("_decomposed") / "model.pte"
    assert kernels(archive(f"twins/{case}")) == kernels(twin)


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("unknown", ["'aten::linalg_eigvals'", "run_decompositions()"]),
        ("custom", ["'app::twice'", "custom"]),
        ("training", ["result 1 of aten::log_sigmoid_forward"]),
        ("unbounded", ["torch._check"]),
        ("autocast", ["autocast", "run_decompositions()"]),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_other_methods(tmp_path, method, words):
    eye = saved(tmp_path, np.eye(3, dtype=np.float32))
    complaint = preheat("run", AWKWARD, "--method", method, "-i", eye, status=1)
    assert all(word in complaint for word in words), complaint
    assert "f32[3,3]" in preheat("run", AWKWARD, "-i", eye)


@pytest.mark.parametrize("form", ["", "_decomposed"])
def test_data_for_which_pytorch_raises_fails_the_call(tmp_path, form):
    zeros = saved(tmp_path, np.zeros((3, 3)))
    assert "singular" in preheat("run", archive(f"programs/checked_inverse{form}"), "-i", zeros, status=1)


def test_a_compressed_archive_gives_the_same_answers(tmp_path):
    folder = PT2 / "programs/torchao_8da4w"
    again = zipped_again(folder / "model.pt2", tmp_path / "again.pt2", zipfile.ZIP_DEFLATED)
    check_case(folder, lambda _, case: run_calls([*PREHEAT, "run", str(again)], case))


def test_a_damaged_weight_is_found_by_its_crc(tmp_path):
    path = archive("programs/unbounded_length")
    with zipfile.ZipFile(path) as entries:
        weight = entries.read(next(name for name in entries.namelist() if name.endswith("weights/weight_0")))
    (tmp_path / "damaged.pt2").write_bytes(path.read_bytes().replace(weight, bytes([weight[0] ^ 1]) + weight[1:]))
    assert "CRC" in preheat("inspect", tmp_path / "damaged.pt2", status=1)
    (tmp_path / "short.pt2").write_bytes(path.read_bytes()[:-200])
    assert "cut short" in preheat("inspect", tmp_path / "short.pt2", status=1)


@pytest.mark.parametrize(
    ("ending", "change", "cause"),
    [
        ("archive_version", lambda _: b"1", "version '1'"),
        ("model.json", lambda text: text.replace(b'"major": 8', b'"major": 9'), "major version 9"),
        ("model.json", lambda text: text[:-1], "no valid JSON"),
        ("model.json", lambda _: b"[" * 100000, "too deeply"),
        ("model.json", lambda _: b"[" + b"0," * 1000000 + b"0]", "too many values"),
        ("model_weights_config.json", lambda _: None, "older than 2.9"),
        ("weight_0", lambda weight: weight[:-4], "layers.0.weight"),
    ],
    ids=range(7),
)
def test_an_unsound_entry_is_refused(tmp_path, ending, change, cause):
    assert cause in preheat("inspect", edited(archive("programs/unbounded_length"), tmp_path, ending, change), status=1)


def test_a_later_minor_version_with_new_fields_opens(tmp_path):
    def advance(program):
        program["schema_version"]["minor"] += 100
        for node in program["graph_module"]["graph"]["nodes"]:
            node["novelty"] = {"of": ["any", "shape"]}

    path = with_program(NAMED / "model.pt2", tmp_path, advance)
    check_case(NAMED, lambda _, case: run_calls([*PREHEAT, "run", str(path)], case))


def test_an_aotinductor_package_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "compiled.pt2", "w") as package:
        package.writestr("compiled/data/aotinductor/model/kernel.wrapper.so", b"\x7fELF")
        package.writestr("compiled/archive_format", "pt2")
    assert "AOTInductor" in preheat("inspect", tmp_path / "compiled.pt2", status=1)


def test_operators_lists_the_lowerings_that_a_smaller_build_must_keep():
    names = preheat("operators", archive("programs/unbounded_length")).split()
    assert {"aten::linear", "aten::linear.out", "aten::silu.out", "aten::mean.out"} <= set(names)


def test_the_help_names_the_format():
    assert ".pt2" in preheat("run", "--help")


def test_a_size_that_gives_fewer_chunks_fails_the_call(tmp_path):
    path = with_program(archive("programs/unbounded_chunks"), tmp_path, lambda p: p.update(guards_code=[]))
    assert "too short for 3 chunks" in preheat("run", path, "-i", "f32[2,4]", status=1)


def test_generous_bounds_still_limit_calls_and_are_not_silently_lowered_in_a_saved_plan(tmp_path):
    path, plan = archive("programs/generous_bounds"), tmp_path / "saved.plan"
    assert "at most 1024" in preheat("run", path, "-i", "f32[1,1,1025,1]", status=1)
    assert "--bound 0:0=SIZE" in preheat("prepare", path, "-o", plan, status=1)
    preheat("prepare", path, "-o", plan, "--bound", "0:0=3", "--bound", "0:2=8")
    preheat("run", plan, "-i", "f32[3,1,8,1024]")
