"""Replacing weights by name, and what else a .ptl brings to the package."""

import json
import shutil
import threading

import numpy as np
import pytest

from tools.cases.case import FIXTURES

preheat = pytest.importorskip("preheat")

FOLDER = FIXTURES.parent / "slots"
PTL = FIXTURES.parent / "ptl"
ANSWERS = dict(np.load(FOLDER / "answers.npz"))
LABELS = ["trunk", "norm", "branch", "twin"]


@pytest.fixture(params=["model.pte", "model.ptl"])
def load(request, tmp_path):
    data = [FOLDER / "weights.ptd"] if request.param.endswith("pte") else []
    return lambda **options: preheat.load(FOLDER / request.param, data=data, cache=tmp_path / "cache", **options)


def tensors(label):
    return {key.split("/")[1]: value for key, value in ANSWERS.items() if key.startswith(label + "/")}


def check(model, label):
    actual = [model.run(x)[0] for x in ANSWERS["inputs"]]
    np.testing.assert_allclose(actual, ANSWERS[label], rtol=1e-4, atol=1e-5)


def test_lists_names_types_and_shapes(load):
    slots = load().slots
    assert {"conv.weight", "branch_norm.running_var", "left.weight", "right.weight"} <= set(slots)
    assert (slots["conv.weight"].dtype, slots["conv.weight"].shape) == (np.float32, (4, 3, 3, 3))


@pytest.mark.parametrize("label", LABELS)
def test_gives_pytorchs_answer_for_the_new_weights(load, label):
    assert np.abs(ANSWERS[label] - ANSWERS["first"]).max() > 0.01
    check(load(slots=tensors(label)), label)
    check(load(slots={name: np.asfortranarray(value) for name, value in tensors(label).items()}), label)
    check(load(slots=FOLDER / f"{label}.safetensors"), label)


def test_the_norms_are_folded_again(load):
    model = load(slots=tensors("branch"))
    assert not [node for node in model.profile(ANSWERS["inputs"][0]) if "norm" in node.kernel + node.origin]


def test_the_cache_tells_variants_apart(load):
    for result in ("miss", "hit"):
        for label in ["first", *LABELS]:
            model = load(slots=tensors(label))
            assert model.prepare(inputs=ANSWERS["inputs"][:1]).cache == result
            check(model, label)


def test_a_saved_plan_keeps_the_new_weights(load, tmp_path):
    model = load(slots=tensors("branch"))
    model.prepare(inputs=ANSWERS["inputs"][:1])
    model.save_plan(tmp_path / "saved.plan")
    check(preheat.load(tmp_path / "saved.plan"), "branch")
    with pytest.raises(preheat.InvalidArgumentError, match="its weights cannot be replaced"):
        preheat.load(tmp_path / "saved.plan", slots=tensors("twin"))


@pytest.mark.parametrize(
    ("slots", "complaint"),
    [
        ({"conv.wait": np.zeros(4, "f4")}, r"no slot 'conv\.wait'.*'conv\.weight'"),
        ({"conv.bias": np.zeros(5, "f4")}, r"'conv\.bias' is f32\[4\], but its replacement is f32\[5\]"),
        ({"conv.bias": np.zeros(4, "f8")}, r"'conv\.bias' is f32\[4\], but its replacement is f64\[4\]"),
        ({"conv.bias": 3}, r"conv\.bias"),
        ([FOLDER / "twin.safetensors"] * 2, r"'right\.weight' is replaced twice"),
    ],
)
def test_names_what_does_not_fit(load, slots, complaint):
    with pytest.raises(preheat.InvalidArgumentError, match=complaint):
        load(slots=slots)


def test_views_of_the_same_memory_are_replaced_together():
    path = PTL / "mobile/strided_parameters/model.ptl"
    offset, stepped = {"offset": np.zeros(4, "f4")}, {"stepped": np.zeros(5, "f4")}
    with pytest.raises(preheat.InvalidArgumentError, match="'stepped' and 'offset' are views of the same memory"):
        preheat.load(path, cache=None, slots=stepped)
    model = preheat.load(path, cache=None, slots=offset | stepped)
    np.testing.assert_array_equal(model.run(np.zeros((2, 3, 5, 5), "f4"))[0], np.zeros((2, 5)))


def test_a_snapshot_goes_by_the_replacements_and_not_by_their_source(tmp_path):
    bias = np.arange(4, dtype="<f4")
    header = json.dumps({"cell.bias": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}}).encode()
    (tmp_path / "bias.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bias.tobytes())
    x = np.ones((2, 4), "f4")

    def start(slots):
        model = preheat.load(PTL / "scripts/stream/model.ptl", cache=None, slots=slots)
        model.prepare(inputs=[x])
        return model

    first = start({"cell.bias": bias})
    first.run(x)
    snapshot = first.snapshot_state()
    second = start(tmp_path / "bias.safetensors")
    second.restore_state(snapshot)
    assert second.run(x)[1] == first.run(x)[1] != start({"cell.bias": bias}).run(x)[1]
    with pytest.raises(preheat.Error, match="another model"):
        start({"cell.bias": -bias}).restore_state(snapshot)


def test_a_plan_is_not_saved_over_its_replacements(load, tmp_path):
    path = shutil.copy(FOLDER / "twin.safetensors", tmp_path)
    model = load(slots=path)
    check(model, "twin")
    with pytest.raises(preheat.InvalidArgumentError, match="its own source"):
        model.save_plan(path)
    check(load(slots=path), "twin")


def test_says_when_a_file_keeps_no_names():
    with pytest.raises(preheat.InvalidArgumentError, match="keeps no names"):
        preheat.load(FIXTURES / "basic/mlp/model.pte", cache=None, slots=tensors("twin"))


def test_refuses_a_cut_safetensors_file(load, tmp_path):
    whole = (FOLDER / "norm.safetensors").read_bytes()
    for length in (0, 7, 50, len(whole) - 1):
        (tmp_path / "cut.safetensors").write_bytes(whole[:length])
        with pytest.raises(preheat.InvalidModelError, match=r"cut\.safetensors"):
            load(slots=tmp_path / "cut.safetensors")


def test_extra_files_come_from_the_file_the_cache_and_a_saved_plan(tmp_path):
    for _ in range(2):
        model = preheat.load(FOLDER / "model.ptl", cache=tmp_path / "cache")
        assert model.extra_files == {"labels.txt": b"cat\ndog\n"}
        check(model, "first")
    model.save_plan(tmp_path / "saved.plan")
    assert preheat.load(tmp_path / "saved.plan").extra_files == model.extra_files


def batch(size):
    """Copies of the first input, whose answer is that input's for each."""
    return np.repeat(ANSWERS["inputs"][0], size, axis=0)


def check_batch(model, size):
    np.testing.assert_allclose(model.run(batch(size))[0], np.repeat(ANSWERS["first"][0], size, 0), rtol=1e-4, atol=1e-5)


def test_only_the_shapes_used_last_stay_prepared(tmp_path):
    def start():
        return preheat.load(FOLDER / "model.ptl", cache=tmp_path, max_shapes=2)

    model = start()
    for size in (1, 2, 1, 3):
        check_batch(model, size)
    later = start()
    assert [later.prepare(inputs=[batch(size)]).cache for size in (1, 3, 2)] == ["hit", "hit", "miss"]
    assert len(list(tmp_path.iterdir())) == 1


def test_threads_may_call_with_shapes_of_their_own():
    model = preheat.load(FOLDER / "model.ptl", cache=None, max_shapes=2)
    done = []

    def call(own, size):
        for _ in range(5):
            check_batch(own, size)
        done.append(size)

    threads = [threading.Thread(target=call, args=(model.new_state(), size)) for size in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(done) == 4


def test_a_saved_plan_has_the_shapes_that_were_used(tmp_path):
    model = preheat.load(FOLDER / "model.ptl", cache=None)
    with pytest.raises(preheat.InvalidArgumentError, match="has no shapes"):
        model.save_plan(tmp_path / "saved.plan")
    for size in (1, 4):
        model.prepare(inputs=[batch(size)])
    model.save_plan(tmp_path / "saved.plan")
    saved = preheat.load(tmp_path / "saved.plan")
    for size in (4, 1):
        check_batch(saved, size)
    with pytest.raises(preheat.InvalidArgumentError, match="saved only for other inputs"):
        saved.run(batch(2))


@pytest.mark.parametrize(
    ("options", "complaint"), [({"max_shapes": 1}, "raise max_shapes"), ({"target": "cortex-m4"}, "one set of shapes")]
)
def test_no_plan_is_saved_that_would_lack_a_shape(tmp_path, options, complaint):
    model = preheat.load(FOLDER / "model.ptl", cache=None, **options)
    for size in (1, 2):
        check_batch(model, size)
    with pytest.raises(preheat.InvalidArgumentError, match=complaint):
        model.save_plan(tmp_path / "saved.plan")
    assert not list(tmp_path.iterdir())


def test_each_method_keeps_shapes_of_its_own(tmp_path):
    model = preheat.load(PTL / "scripts/aliases/model.ptl", cache=None, max_shapes=1)
    x = np.ones((3, 4), "f4")
    for method in ("trimmed", "forward"):
        model.prepare(method, inputs=[x])
    model.save_plan(tmp_path / "saved.plan")
    np.testing.assert_array_equal(preheat.load(tmp_path / "saved.plan").run(x, method="trimmed")[0], 2 * x)


def test_data_and_replacements_open_from_parts_of_one_file(tmp_path):
    case = FIXTURES / "external/one_data_file"
    data, bias = next(case.glob("*.ptd")).read_bytes(), np.arange(7, dtype=np.float32)
    header = json.dumps({"head.bias": {"dtype": "F32", "shape": [7], "data_offsets": [0, 28]}}).encode()
    (tmp_path / "apk").write_bytes(bytes(4) + data + len(header).to_bytes(8, "little") + header + bias.tobytes())
    with open(tmp_path / "apk", "rb") as apk:
        parts = preheat.FileRange(apk.fileno(), 4, len(data)), preheat.FileRange(apk.fileno(), 4 + len(data))
        model = preheat.load(case / "model.pte", data=parts[0], slots=[parts[1]], cache=None)
    by_path = preheat.load(case / "model.pte", data=case.glob("*.ptd"), slots={"head.bias": bias}, cache=None)
    x = np.ones(model.methods["forward"].inputs[0].shape, np.float32)
    np.testing.assert_array_equal(model.run(x)[0], by_path.run(x)[0])
    with pytest.raises(preheat.InvalidArgumentError, match="offset"):
        preheat.load(case / "model.pte", data=preheat.FileRange(0, -1))
