"""The commands that write sources. The firmware tests compile and run what they write."""

import re

import pytest

from tests.cli.command import DIGITS, model, preheat, replaced

M4 = ["--target", "cortex-m4"]


def plain_plan(source, path, *flags):
    preheat("prepare", source, "--no-cache", "--disable-pass", "select_kernels", *flags, "-o", path)
    return path


def test_kernels_lists_those_of_all_plans_once(tmp_path):
    plans = [plain_plan(model(f"basic/{name}"), tmp_path / f"{name}.plan") for name in ("mlp", "pools")]
    first, second = (set(preheat("kernels", plan).split()) for plan in plans)
    assert "matmul" in first - second
    assert "pool" in second - first
    assert preheat("kernels", *plans).split() == sorted(first | second)

    preheat("kernels", *plans, "-o", tmp_path / "kernels.cc")
    source = (tmp_path / "kernels.cc").read_text()
    assert "&preheat::kMatMul," in source
    assert source.count("&preheat::k") == len(first | second)


def test_kernels_lists_the_types_of_microkernels(tmp_path):
    def plan_of(source, *flags):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.plan"
        preheat("prepare", source, "--no-cache", "--target", "armv8-dotprod", *flags, "-o", path)
        return path

    full = plan_of(DIGITS)
    dynamic = plan_of(model("quantized/dynamic_linear_xnnpack"))
    static = plan_of(model("quantized/static_per_channel_xnnpack"))
    assert preheat("kernels", "--types", full).split() == ["f32", "winograd"]
    assert preheat("kernels", "--types", plan_of(model("dtypes/f16_cnn"))).split() == ["f32", "half"]
    assert preheat("kernels", "--types", dynamic).split() == ["dynamic", "f32"]
    assert preheat("kernels", "--types", full, static, dynamic).split() == ["dynamic", "f32", "int8", "winograd"]
    for case, parts in {
        "basic/conv_transposed": set(),
        "basic/conv_depthwise": {"wide_depthwise"},
        "basic/mlp": {"activation"},
        "basic/weights_computed_at_run_time": {"pack"},
        "control/map_with_weights": {"formula"},
    }.items():
        assert set(preheat("kernels", "--types", plan_of(model(case))).split()) == {"f32", *parts}


def test_kernels_takes_only_plans_and_keeps_them(tmp_path):
    assert "this is not a Plan" in preheat("kernels", DIGITS, status=1)
    plan = plain_plan(DIGITS, tmp_path / "digits.plan")
    assert "would replace the Plan" in preheat("kernels", plan, "-o", plan, status=1)


def test_operators_lists_those_of_all_models_once():
    mlp, pools, delegated = (model(f"basic/{name}") for name in ("mlp", "pools", "mlp_xnnpack"))
    first, second = (set(preheat("operators", file).split()) for file in (mlp, pools))
    assert "aten::addmm.out" in first - second
    assert "aten::avg_pool2d.out" in second - first
    assert preheat("operators", mlp, pools).split() == sorted(first | second)
    assert "XnnpackBackend" in preheat("operators", delegated).split()
    assert "seven.npy" in preheat("operators", DIGITS.with_name("seven.npy"), status=1)


def test_embed_holds_the_plan_and_rewrites_nothing(tmp_path):
    preheat("embed", DIGITS, *M4, "--name", "digits", "-o", tmp_path)
    plan = (tmp_path / "digits.plan").read_bytes()
    assert bytes(int(n, 8) for n in re.findall(r"\\(\d{3})", (tmp_path / "digits.cc").read_text())) == plan
    header = (tmp_path / "digits.h").read_text()
    assert f"#define DIGITS_PLAN_BYTES {len(plan)}\n" in header
    assert f"#define DIGITS_INPUT_0_BYTES {8 * 8 * 4 + 64}\n" in header

    def times():
        return [(tmp_path / f"digits.{suffix}").stat().st_mtime_ns for suffix in ("h", "cc", "mk")]

    before = times()
    preheat("embed", tmp_path / "digits.plan", *M4, "--name", "digits", "-o", tmp_path)
    assert times() == before


@pytest.mark.parametrize(
    ("case", "parts"),
    [
        ("basic/mlp", []),
        ("dynamic/batch", [1]),
        ("control/cond_with_weights", [2]),
        ("state/streaming_conv", [3]),
        ("basic/scalar_inputs_and_outputs", [4]),
    ],
)
def test_embed_without_updates_lists_the_parts_that_the_plan_uses(case, parts, tmp_path):
    def listed(*flags):
        preheat("embed", model(case), *M4, *flags, "-o", tmp_path)
        return [int(number) for number in re.findall(r"PREHEAT_PARTS \+= (\d+)", (tmp_path / "model.mk").read_text())]

    assert listed() == [0]
    assert listed("--no-updates") == parts


def test_embed_keeps_a_files_text_inside_its_comment(tmp_path):
    hostile = replaced(DIGITS, tmp_path, (b"forward", b"*/\n#??/"))
    preheat("embed", hostile, *M4, "-o", tmp_path)
    assert "/* Method _______\n" in (tmp_path / "model.h").read_text()


def test_embed_refuses_a_plan_for_another_cpu(tmp_path):
    plan = plain_plan(DIGITS, tmp_path / "m7.plan", "--target", "cortex-m7")
    assert "the Plan is for 'cortex-m7', not for cortex-m4" in preheat("embed", plan, *M4, "-o", tmp_path, status=1)
    preheat("prepare", DIGITS, "--no-cache", "-o", plan)
    assert "prepare the model with --target cortex-m4" in preheat("embed", plan, *M4, "-o", tmp_path, status=1)


@pytest.mark.parametrize("flags", [[], ["--target", "host"], [*M4, "--name", "../up"], [*M4, "--name", "9lives"]])
def test_embed_needs_a_core_and_an_identifier(flags, tmp_path):
    preheat("embed", DIGITS, *flags, "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()
