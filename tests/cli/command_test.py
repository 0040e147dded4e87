"""The command as a user meets it: what it prints, what it writes and how it exits."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.cli.command import DIGITS, PREHEAT, SEVEN, model, preheat, replaced, report, saved
from tools.cases.case import FIXTURES, compare, read_case

PLAN_KEYS = {"cache", "arena_bytes", "state_bytes", "plan_bytes", "arena_lower_bound_bytes"}


def test_help_and_version():
    assert re.fullmatch(r"preheat \d+\.\d+\.\d+\n", preheat("--version"))
    for command in ("run", "bench", "prepare", "inspect", "verify"):
        assert command in preheat("--help")
        assert "--disable-pass" in preheat(command, "--help")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "a command is needed"),
        (["walk"], "walk"),
        (["run"], "MODEL"),
        (["run", DIGITS, "--fast"], "--fast"),
        (["run", DIGITS, "--threads", "-1"], "--threads"),
        (["run", DIGITS, "--cache", "a", "--no-cache"], "excludes"),
        (["run", DIGITS, "--method", "a", "--method", "b"], "twice"),
        (["run", DIGITS, "--bound", "3"], "INPUT:AXIS=SIZE"),
        (["run", DIGITS, "--bound", "0:x=3"], "'x'"),
        (["run", DIGITS, "--disable-pass", "magic"], "no pass 'magic'"),
        (["bench", DIGITS, "--then"], "--then"),
        (["bench", DIGITS, "--seconds", "nan"], "--seconds"),
        (["prepare", DIGITS], "--output"),
        (["prepare", DIGITS, "-o", "a.plan", "--target", "z80"], "host, armv8, armv8-dotprod"),
    ],
)
def test_wrong_usage(words, complaint):
    assert complaint in preheat(*words, status=2)


def test_run_prints_a_summary():
    summary = preheat("run", DIGITS, "-i", SEVEN)
    assert "f32[1,10]" in summary and "argmax 7" in summary


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "F"), (">f4", "C"), (">f4", "F")])
def test_run_reads_arrays_however_they_were_saved(tmp_path, version, dtype, order):
    case = read_case(FIXTURES / "basic/mlp")
    call = case["calls"][0]
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, call["inputs"][0].astype(dtype, order=order), version)
    assert preheat("run", model("basic/mlp"), "-i", tmp_path / "x.npy", "-o", tmp_path / "a/b") == ""
    compare(np.load(tmp_path / "a/b/0.npy"), call["outputs"][0], case)


def test_run_names_a_bad_input(tmp_path):
    def complaint(*inputs):
        return preheat("run", DIGITS, *(f"--input={value}" for value in inputs), status=1)

    seven = np.load(SEVEN)
    assert re.search(r"forward.*input 0.*f32.*f64", complaint(saved(tmp_path, seven.astype(np.float64))))
    assert "input 0" in complaint(saved(tmp_path, seven[0]))
    assert "pickled" in complaint(saved(tmp_path, np.array([{}])))
    np.savez(tmp_path / "x.npz", seven)
    assert "zip archive" in complaint(tmp_path / "x.npz")
    assert "absent.npy" in complaint("absent.npy")
    assert "directory" in complaint(tmp_path)
    assert ".npy file" in complaint("[1, 2]")
    assert "64-bit" in complaint(2**63)
    for literal in ("null", '"text"', "-2.5", "-Infinity"):
        assert "input 0" in complaint(literal)
    assert "forward" in complaint() and "forward" in complaint(SEVEN, SEVEN)


def test_run_names_a_bad_model_method_or_folder():
    assert "absent.pte" in preheat("run", "absent.pte", status=1)
    assert "backward" in preheat("run", DIGITS, "--method", "backward", status=1)
    assert "cannot create" in preheat("run", DIGITS, "-i", SEVEN, "-o", SEVEN, status=1)


def test_numbers_are_written_with_rank_zero(tmp_path):
    x = saved(tmp_path, np.zeros((2, 5), np.float32))
    inputs = ["-i", x, "-i", "3", "--input=0.75", "--input", "true"]
    preheat("run", model("basic/scalar_inputs_and_outputs"), *inputs, "-o", tmp_path)
    outputs = [np.load(tmp_path / f"{i}.npy") for i in (1, 2, 3)]
    assert [(o.shape, o.dtype.name, o.item()) for o in outputs] == [
        ((), "int64", 4),
        ((), "float64", 1.5),
        ((), "bool", False),
    ]


def test_then_starts_another_call():
    printed = preheat("run", model("state/constant_methods"), "--method", "get_scale", "--then", "--method=get_eos_ids")
    assert re.findall(r"= (\S+)", printed) == ["0.25", "2", "7"]


def test_bound_lowers_the_arena_and_is_enforced(tmp_path):
    batch = model("dynamic/batch")
    for bound in ("0:0=2", "forward:0:0=2"):
        assert report("inspect", batch, "--bound", bound)["arena_bytes"] < report("inspect", batch)["arena_bytes"]
    x = saved(tmp_path, np.zeros((3, 7), np.float32))
    preheat("run", batch, "-i", x)
    assert "axis 0" in preheat("run", batch, "--bound", "0:0=2", "-i", x, status=1)


def test_the_default_cache_is_the_users(tmp_path):
    assert report("inspect", DIGITS, "--no-cache")["cache"] == "off"
    assert not (tmp_path / "xdg").exists()
    assert [report("inspect", DIGITS)["cache"] for _ in range(2)] == ["miss", "hit"]
    assert any((tmp_path / "xdg/preheat").iterdir())


@pytest.mark.parametrize("inputs", [[], ["-i", SEVEN]])
def test_bench_gives_every_key(inputs):
    cold, warm = (report("bench", DIGITS, *inputs, "--seconds", "0") for _ in range(2))
    assert (cold["cache"], warm["cache"]) == ("miss", "hit")
    assert PLAN_KEYS | {"load_ms", "first_ms", "steady_ms", "dirty_mb"} <= warm.keys()
    assert 0 < warm["load_ms"] < warm["first_ms"] and warm["steady_ms"] > 0
    assert 0 < warm["arena_lower_bound_bytes"] <= warm["arena_bytes"]


@pytest.mark.parametrize("case", ["state/kv_cache_index_put", "basic/scalar_inputs_and_outputs", "dynamic/nonzero"])
def test_bench_makes_up_inputs_that_run(case):
    assert "steady" in preheat("bench", model(case), "--seconds", "0")


def test_bench_says_when_made_up_inputs_are_refused():
    assert "made up" in preheat("bench", model("dtypes/integer_division"), status=1)


def test_profile_accounts_for_all_nodes():
    profile = report("bench", DIGITS, "--seconds", "0", "--profile")
    assert sum("conv" in node["kernel"] for node in profile["nodes"]) == 2
    assert "softmax" in profile["nodes"][-1]["origin"]
    assert sum(node["share"] for node in profile["nodes"]) == pytest.approx(1)
    assert sum(kernel["nodes"] for kernel in profile["kernels"]) == len(profile["nodes"])
    assert profile["kernels"][0]["kernel"] in preheat("bench", DIGITS, "--seconds", "0", "--profile")


def test_profile_opens_with_the_costliest_nodes():
    words = ("bench", model("basic/encoder_layer"), "--seconds", "0", "--profile")
    profile = report(*words)
    ms = {node["index"]: node["ms"] for node in profile["nodes"]}
    assert [ms[index] for index in profile["costliest"]] == sorted(ms.values(), reverse=True)[:10]
    text = preheat(*words)
    assert text.index("the costliest nodes") < text.index("by kernel") < text.index("all nodes")


def test_inspect_says_which_nodes_are_portable_and_why():
    assert report("inspect", DIGITS)["portable_nodes"] == []
    assert "portable" not in preheat("inspect", DIGITS)

    nodes = report("inspect", model("dtypes/f64_cnn"))["portable_nodes"]
    conv = next(node for node in nodes if node["kernel"] == "conv")
    assert conv["origin"] == "aten::convolution.out"
    assert conv["reason"] == "no optimized kernel was selected for this form in f64"
    assert f"left on portable kernels\n    node {nodes[0]['index']}" in preheat("inspect", model("dtypes/f64_cnn"))

    nodes = report("inspect", DIGITS, "--disable-pass", "select_kernels")["portable_nodes"]
    assert any("could run it, but the target or the passes in use lack it" in node["reason"] for node in nodes)


def test_inspect_says_which_weights_are_packed_at_each_call_and_why():
    assert report("inspect", DIGITS)["packed_each_call"] == []
    path = model("basic/weights_computed_at_run_time")
    pack = report("inspect", path)["packed_each_call"][0]
    assert (pack["kernel"], pack["type"]) == ("pack_conv", "f32[4,3,3,3]")
    assert pack["reason"].endswith("computes it from the inputs")
    assert "packed at each call" in preheat("inspect", path)

    packs = report("inspect", DIGITS, "--disable-pass", "fold_prepack")["packed_each_call"]
    assert packs and all("fold_prepack is off" in pack["reason"] for pack in packs)


def test_inspect_shows_types_sizes_and_the_graph():
    text = preheat("inspect", DIGITS, "--graph")
    assert all(part in text for part in ("'forward'", "f32[1,1,8,8]", "f32[1,10]", "arena", "conv"))
    found = report("inspect", DIGITS)
    assert PLAN_KEYS <= found.keys() and "graph" not in found
    assert found["inputs"] == [{"kind": "tensor", "dtype": "f32", "sizes": [1, 1, 8, 8], "dynamic": False}]


def test_inspect_shows_every_method_or_the_chosen_one():
    path = model("state/methods_share_weights")
    assert {entry["method"] for entry in report("inspect", path)["methods"]} == {"score", "encode"}
    assert report("inspect", path, "--method", "score")["outputs"][0]["sizes"] == [1, 3]


def test_inspect_lists_everything_unsupported(tmp_path):
    path = replaced(DIGITS, tmp_path, (b"aten::relu", b"acme::relu"), (b"aten::_softmax", b"acme::_softmax"))
    complaint = preheat("inspect", path, status=1)
    assert "acme::relu" in complaint and "acme::_softmax" in complaint


def test_names_from_a_file_stay_text(tmp_path):
    path = replaced(DIGITS, tmp_path, (b"forward", b'"\x1b[2J\xff\\'))
    assert report("inspect", path)["method"] == '"\x1b[2J\ufffd\\'
    for words in (["inspect", "--graph"], ["bench", "--seconds=0"], ["verify"]):
        assert "\x1b" not in preheat(*words, path)


def test_a_plan_for_firmware_runs_here_and_knows_its_target(tmp_path):
    plan = tmp_path / "digits.plan"
    preheat("prepare", DIGITS, "-o", plan, "--target", "cortex-m4")
    assert "argmax 7" in preheat("run", plan, "-i", SEVEN)
    assert "argmax 7" in preheat("run", plan, "-i", SEVEN, "--target", "cortex-m4")
    for other in ("cortex-m7", "host"):
        assert f"target 'cortex-m4', not '{other}'" in preheat("inspect", plan, "--target", other, status=1)
    assert "one thread" in preheat("inspect", DIGITS, "--target", "cortex-m4", "--threads", "2", status=1)


def test_prepare_saves_a_plan_but_never_over_its_source(tmp_path):
    plan = tmp_path / "digits.plan"
    preheat("prepare", DIGITS, "-o", plan, "--target", "host")
    assert "argmax 7" in preheat("run", plan, "-i", SEVEN)
    assert "saved Plan" in preheat("verify", plan, status=1)
    copy = replaced(DIGITS, tmp_path)
    assert "its own source" in preheat("prepare", copy, "-o", copy, status=1)
    assert copy.read_bytes() == DIGITS.read_bytes()


def test_verify_checks_each_method():
    assert "agrees" in preheat("verify", DIGITS, "-i", SEVEN)
    assert preheat("verify", model("state/methods_share_weights")).count("agrees") == 2


@pytest.mark.parametrize("name", ["tied_top_k", "deep_int8_xnnpack"])
def test_verify_blames_no_pass_for_amplified_rounding(name):
    for seed in range(4):
        assert "agrees" in preheat("verify", FIXTURES.parent / "rounding" / name / "model.pte", "--seed", seed)


def test_outputs_replace_those_of_an_earlier_run_and_nothing_else(tmp_path):
    folder, others = tmp_path / "out", ["01.npy", "-1.npy", "1.npy.bak", "1a.npy", "labels.npy"]
    (folder / "2.npy").mkdir(parents=True)
    for name in ["0.npy", "1.npy", "12.npy", *others]:
        (folder / name).write_text("old")
    first, second = (saved(folder, np.load(SEVEN), name) for name in ("3.npy", "4.npy"))
    preheat("run", DIGITS, "-i", first, "-o", folder, "--then", "-i", second)
    assert {path.name for path in folder.iterdir()} == {"0.npy", "2.npy", "3.npy", "4.npy", *others}
    assert np.load(folder / "0.npy").argmax() == 7


def test_a_tilde_that_the_shell_left_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved(tmp_path, np.load(SEVEN), "seven.npy")
    preheat("run", DIGITS, "--cache=~/plans", "--input=~/seven.npy", "--output=~/out")
    assert (tmp_path / "out/0.npy").exists() and any((tmp_path / "plans").iterdir())


def test_verify_runs_bundled_tests(tmp_path):
    bundle = FIXTURES / "external/bundled/model.bpte"
    assert "2 bundled tests passed" in preheat("verify", bundle)
    expected = read_case(bundle.parent)["calls"][1]["outputs"][0]
    wrong = expected.copy()
    wrong[1, 4] += 1
    complaint = preheat("verify", replaced(bundle, tmp_path, (expected.tobytes(), wrong.tobytes())), status=1)
    assert "test 1" in complaint and "[1,4]" in complaint and "test 0" not in complaint


@pytest.mark.parametrize("name", ["classify_c", "classify_cpp"])
def test_example_programs(name):
    line = [*PREHEAT[:-1], Path(PREHEAT[-1]).parent / "examples/digits" / name]
    assert subprocess.run([*line, DIGITS], capture_output=True, text=True).stdout.startswith("It is a 7")
    failed = subprocess.run([*line, "absent.pte"], capture_output=True, text=True)
    assert failed.returncode == 1 and "absent.pte" in failed.stderr
