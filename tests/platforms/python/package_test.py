"""The Python package. It is imported from the build folder, so PYTHONPATH must name that folder's python/."""

import gc
import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tools.cases.case import FIXTURES, check_case, compare, find_cases, read_case, sqnr_db

preheat = pytest.importorskip("preheat")

GROUPS = ["basic", "layout", "dtypes", "dynamic", "state", "external"]
CASES = [folder for folder in find_cases(FIXTURES / group for group in GROUPS) if "xnnpack" not in folder.name]


def load(name, **options):
    return preheat.load(FIXTURES / name / "model.pte", **{"cache": None, **options})


def check_call(model, name, number=0, change=lambda value: value):
    """Makes one of a case's calls, on changed forms of its inputs, and compares with PyTorch's answer."""
    case = read_case(FIXTURES / name)
    call = case["calls"][number]
    outputs = model.run(*map(change, call["inputs"]), method=call["method"])
    for actual, expected in zip(outputs, call["outputs"], strict=True):
        compare(actual, expected, case)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_gives_pytorchs_answers(folder):
    def run(folder, case):  # Outputs are judged only after all calls, and after the model is gone.
        model = preheat.load(folder / case["model"], data=[folder / name for name in case["data"]], cache=None)
        return [model.run(*call["inputs"], method=call["method"]) for call in case["calls"]]

    check_case(folder, run)


def misaligned(x):
    return np.frombuffer(b"?" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def field_of_records(x):
    records = np.zeros(x.shape, [("x", x.dtype), ("pad", "u1")])
    records["x"] = x
    return records["x"]


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        misaligned,
        field_of_records,
    ],
)
def test_takes_arrays_of_any_layout(change):
    check_call(load("basic/mlp"), "basic/mlp", change=change)


def test_takes_any_dlpack_producer():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__ = np.asfortranarray(array).__dlpack__

    check_call(load("basic/mlp"), "basic/mlp", change=Foreign)


def test_takes_torch_tensors():
    torch = pytest.importorskip("torch")
    model = load("basic/mlp")
    for change in (
        torch.from_numpy,
        lambda x: torch.from_numpy(np.asfortranarray(x)),
        lambda x: torch.from_numpy(x).requires_grad_() * 1,
        lambda x: torch.complex(torch.from_numpy(x), -torch.from_numpy(x)).conj().imag,
    ):
        check_call(model, "basic/mlp", change=change)
    row = torch.linspace(-1, 1, 17)
    np.testing.assert_array_equal(model.run(row.expand(2, 3, 17))[0], model.run(row.repeat(2, 3, 1))[0])
    bf16 = "dtypes/bf16_mlp"
    check_call(load(bf16), bf16, change=lambda x: torch.from_numpy(x.view(np.int16)).view(torch.bfloat16))
    x = torch.zeros(2, 3, 17)
    for bad in (x.to("meta"), x.to_sparse(), x.double(), x.to(torch.float8_e5m2)):
        with pytest.raises(preheat.InvalidArgumentError, match="input 0"):
            model.run(bad)


def test_takes_numpy_numbers_and_gives_pythons():
    x = np.zeros((2, 5), np.float32)
    outputs = load("basic/scalar_inputs_and_outputs").run(x, np.int32(3), np.float32(0.75), np.True_)
    assert [(type(value), value) for value in outputs[1:]] == [(int, 4), (float, 1.5), (bool, False)]


def test_outputs_own_their_memory_and_inputs_stay():
    x, y = np.ones((3, 4), np.float32), np.ones((3, 4), np.float32)
    outputs = load("state/mutated_input").run(x, y)
    assert all(output.flags.owndata and output.flags.writeable for output in outputs)
    assert (x == 1).all() and (y == 1).all()


@pytest.mark.parametrize(
    "bad", [np.zeros((2, 3, 17)), np.zeros(3, "f4"), np.array(["a"]), np.zeros(1, "g"), [1], 1, 2**70, "a", None]
)
def test_a_bad_input_leaves_the_model_usable(bad):
    model = load("basic/mlp")
    with pytest.raises(preheat.InvalidArgumentError, match="input 0"):
        model.run(bad)
    check_call(model, "basic/mlp")


def test_failures_have_their_classes():
    with pytest.raises(preheat.FileError, match="absent.pte"):
        preheat.load("absent.pte")
    with pytest.raises(preheat.InvalidModelError):
        preheat.load(b"not a model" * 10)
    with pytest.raises(preheat.UnsupportedError, match="acme::gelu"):
        preheat.load((FIXTURES / "basic/mlp/model.pte").read_bytes().replace(b"aten::gelu", b"acme::gelu")).prepare()
    for options in ({"threads": -1}, {"cache": "a\0b"}, {"data": [3]}, {"disabled_passes": "magic"}, {"bounds": [1]}):
        with pytest.raises(preheat.InvalidArgumentError):
            load("basic/mlp", **options)
    for name in ("backward", "forward\0"):
        with pytest.raises(preheat.Error, match="ward"):
            load("basic/mlp").run(method=name)


def test_describes_methods():
    assert set(load("state/methods_share_weights").methods) == {"score", "encode"}
    assert load("basic/scalar_inputs_and_outputs").methods["forward"].inputs[:2] == (
        preheat.ValueType("tensor", np.dtype(np.float32), (2, 5)),
        preheat.ValueType("int", value=3),
    )
    assert load("dynamic/batch").methods["forward"].inputs[0].dynamic


def test_caches_and_saves_plans(tmp_path):
    assert load("basic/mlp").prepare().cache == "off"
    for cache, folder in ((True, tmp_path / "xdg/preheat"), (tmp_path / "mine", tmp_path / "mine")):
        assert [load("basic/mlp", cache=cache).prepare().cache for _ in range(2)] == ["miss", "hit"]
        assert any(folder.iterdir())
    load("basic/mlp").save_plan(tmp_path / "mlp.plan")
    check_call(preheat.load(tmp_path / "mlp.plan"), "basic/mlp")


def test_a_tilde_means_the_home_folder_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    folder = next((FIXTURES / "external").glob("*/*.ptd")).parent
    shutil.copytree(folder, tmp_path / "case")
    data = [f"~/case/{path.name}" for path in folder.glob("*.ptd")]
    model = preheat.load("~/case/model.pte", data=data, cache="~/plans")
    model.prepare(next(iter(model.methods)))
    model.save_plan(Path("~/saved.plan"))
    assert {path.name for path in tmp_path.iterdir()} == {"case", "plans", "saved.plan"}


def test_keeps_the_bytes_that_it_was_loaded_from():
    contents = bytearray((FIXTURES / "basic/mlp/model.pte").read_bytes())
    model = preheat.load(contents, cache=None).new_state()
    contents[:] = bytes(len(contents))
    gc.collect()
    check_call(model, "basic/mlp")


def test_bounds_lower_the_arena():
    small = load("dynamic/batch", bounds=[preheat.Bound(input=0, axis=0, size=2)])
    assert small.prepare().arena_bytes < load("dynamic/batch").prepare().arena_bytes
    with pytest.raises(preheat.InvalidArgumentError, match="axis 0"):
        small.run(np.zeros((3, 7), np.float32))


@pytest.mark.parametrize("saved", [False, True], ids=["model", "saved_plan"])
@pytest.mark.parametrize("name, kept", [("added_states", 2), ("only_added_states", 0)])
def test_a_snapshot_of_the_first_release_restores_its_states_and_resets_the_rest(name, kept, saved, tmp_path):
    """That release wrote each snapshot after the first of two calls with equal inputs. The first `kept` outputs show
    the states that it had, and the other outputs show those that it lacked."""
    folder = FIXTURES.parent / "ptl/scripts" / name
    snapshot = (FIXTURES.parent / f"formats/1/snapshots/{name}.snapshot").read_bytes()
    case = read_case(folder)
    first, second = case["calls"]
    model = preheat.load(folder / "model.ptl", cache=None)
    for _ in range(3):
        model.run(*first["inputs"])
    if saved:
        model.save_plan(tmp_path / "model.plan")
        model = preheat.load(tmp_path / "model.plan", cache=None)
        model.run(*first["inputs"])
    assert len(snapshot) < len(model.snapshot_state())
    model.restore_state(snapshot)
    expected = second["outputs"][:kept] + first["outputs"][kept:]
    for actual, wanted in zip(model.run(*second["inputs"]), expected, strict=True):
        compare(actual, wanted, case)
    with pytest.raises(preheat.Error, match="another model"):
        load("state/running_mean").restore_state(snapshot)


def test_state_resets_restores_and_is_independent():
    name = "state/running_mean"
    model = load(name)
    check_call(model, name, 0)
    snapshot = model.snapshot_state()
    check_call(model.new_state(), name, 0)
    check_call(model, name, 1)
    model.reset_state()
    check_call(model, name, 0)
    check_call(model, name, 1)
    model.restore_state(snapshot)
    with pytest.raises(preheat.Error):
        model.restore_state(load("state/streaming_conv").snapshot_state())
    check_call(model, name, 1)


def test_profile_times_each_node():
    nodes = load("basic/mlp").profile(np.zeros((2, 3, 17), np.float32))
    assert any("softmax" in node.origin for node in nodes) and sum(node.seconds for node in nodes) > 0


@pytest.mark.parametrize("own_state", [False, True])
def test_threads_share_a_model(own_state):
    shared, case = load("dynamic/batch"), read_case(FIXTURES / "dynamic/batch")

    def work(call):
        model = shared.new_state() if own_state else shared
        for _ in range(200):
            compare(model.run(*call["inputs"])[0], call["outputs"][0], case)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, case["calls"]))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on_from_the_same_state():
    name = "state/running_mean"
    model = load(name, threads=2)
    check_call(model, name, 0)
    child = multiprocessing.get_context("fork").Process(target=check_call, args=(model, name, 1), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_brings_the_command():
    done = subprocess.run([sys.executable, "-m", "preheat", "--version"], capture_output=True, text=True)
    assert done.stdout == f"preheat {preheat.__version__}\n"


def test_cpu_features_can_be_disabled_until_they_are_settled():
    script = "import preheat; preheat.disable_cpu_features('sse4', 'dotprod', 'fp16'); print(preheat.cpu_features())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    used = preheat.cpu_features()
    for name in used:
        with pytest.raises(preheat.InvalidArgumentError, match=f"too late to disable {name}:"):
            preheat.disable_cpu_features(name)
    preheat.disable_cpu_features(*{"avx512", "i8mm"}.difference(used))
    assert preheat.cpu_features() == used


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_refuses_a_model_that_was_in_a_call():
    def in_child():
        with pytest.raises(preheat.InvalidArgumentError, match="forked"):
            model.reset_state()
        check_call(model.new_state(), name, 0)

    name = "basic/mlp_xnnpack"
    model = preheat.load(FIXTURES / name / "model.pte", cache=None)
    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    with model._lock:  # This stands for another thread's call.
        child.start()
    child.join(60)
    assert child.exitcode == 0
    check_call(model, name, 0)


def test_auto_precision_keeps_its_budget_on_any_form_of_sample():
    call = read_case(FIXTURES / "packed/half_arithmetic")["calls"][0]
    (x,) = call["inputs"]
    options = {"precision": "auto", "min_db": 35, "target": "armv8-dotprod"}
    model = load("packed/half_arithmetic", samples=[x, (x,), preheat.Sample((x,), "forward")], **options)
    assert model.prepare().measured_db == pytest.approx(sqnr_db(model.run(x)[0], call["outputs"][0]), abs=0.1)
    assert model.prepare().measured_db >= 35 and model.prepare().predicted_gain > 1
    with pytest.raises(preheat.InvalidArgumentError, match="needs samples"):
        load("packed/half_arithmetic", **options)


def test_equal_plan_infos_compare_equal():
    model = load("basic/mlp")
    assert model.prepare() == model.prepare()
    assert model.prepare().measured_db is None


def test_fell_back_tells_of_a_call_that_left_the_range_of_f16():
    (x,) = read_case(FIXTURES / "packed/half_arithmetic")["calls"][0]["inputs"]
    model = load("packed/half_arithmetic", precision="half", target="armv8-dotprod")
    for scale, expected in ((1e6, True), (1, False)):
        model.run(x * np.float32(scale))
        assert model.fell_back is expected


def test_an_archive_takes_keyword_arguments_and_describes_its_axes():
    folder = FIXTURES.parent / "pt2/programs/named_ports"
    case, model = read_case(folder), preheat.load(folder / "model.pt2", cache=None)
    (image, shift), expected = case["calls"][0]["inputs"], case["calls"][0]["outputs"]
    for outputs in (model.run(shift=shift, image=image), model.run(image, shift=shift)):
        compare(outputs[0], expected[0], case)
    assert list(model.output_names) == ["scores", "peak"]
    assert model.methods["forward"].inputs[0].axes[0] == preheat.Axis("batch", 1, 0, 0, 8)
    with pytest.raises(preheat.InvalidArgumentError, match="'mask'"):
        model.run(image, mask=shift)
