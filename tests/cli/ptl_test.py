"""What is particular to PyTorch Mobile files. tests/cases_test.py has their answers."""

import random
import struct
import subprocess
import zipfile

import pytest

from tests.cli.command import PREHEAT, preheat, report, saved
from tools.cases.case import FIXTURES, check_case, read_case
from tools.cases.runners import run_calls

PTL = FIXTURES.parent / "ptl"
NESTED = PTL / "mobile/scripted_nested"


def zipped_again(source, target, compression=zipfile.ZIP_STORED, edit=lambda name, contents: contents):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            if (contents := edit(name, old.read(name))) is not None:
                new.writestr(name, contents)
    return target


def first_input(folder, tmp_path):
    return saved(tmp_path, read_case(folder)["calls"][0]["inputs"][0])


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("unknown_operator", "'aten::linalg_eigvals' on the tensor 'inner.0.weight'"),
        ("late_state", "the attribute 'memory' from None to a tensor"),
        ("growing_state", "the attribute 'log' from f32[1,4] to f32[3,4]"),
        ("overlapping_state", "it writes to 'front'"),
        ("aliased_states", "'last' and 'total' sharing memory"),
        ("chosen_alias", "read after a write to another"),
        ("uncertain_strides", "read after a write to another"),
        ("list_of_unknown_length", "whose length is not known"),
        ("growing_forever", "shapes keep changing"),
        ("either_rank", "either a tensor of f32[4] or one of f32[2,4]"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_other_methods(method, cause):
    assert cause in preheat("run", PTL / "refused.ptl", "--method", method, "-i", "f32[2,4]", status=1)
    assert "f32[2,4]" in preheat("run", PTL / "refused.ptl", "-i", "f32[2,4]")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_file_that_was_zipped_again_gives_the_same_answers(tmp_path, compression):
    again = zipped_again(NESTED / "model.ptl", tmp_path / "again.ptl", compression)
    check_case(NESTED, lambda _, case: run_calls([*PREHEAT, "run", str(again)], case))


def test_a_saved_plan_needs_no_file(tmp_path):
    plan, calls = tmp_path / "saved.plan", []
    for n, call in enumerate(read_case(NESTED)["calls"]):
        calls += ["--then"] * (n > 0) + ["-i", saved(tmp_path, call["inputs"][0], f"{n}.npy")]
    preheat("prepare", NESTED / "model.ptl", "-o", plan, *calls)
    check_case(NESTED, lambda _, case: run_calls([*PREHEAT, "run", str(plan)], case))


def test_outputs_are_named_by_their_keys(tmp_path):
    folder = PTL / "mobile/tuple_and_dict"
    outputs = report("inspect", folder / "model.ptl", "-i", first_input(folder, tmp_path))["outputs"]
    assert len({output["name"] for output in outputs}) == len(read_case(folder)["calls"][0]["outputs"])
    assert any(output["name"].split(".")[-1].isalpha() for output in outputs)


def test_extra_files_are_listed():
    files = report("inspect", PTL / "mobile/traced_optimized/model.ptl")["extra_files"]
    assert {"name": "labels.txt", "bytes": len("cat\ndog\nbird\n")} in files


def test_a_pickle_may_name_nothing_outside_the_list(tmp_path):
    def edit(_, contents):
        return contents.replace(b"ccollections\nOrderedDict", b"csubprocess\ncheck_output")

    hostile = zipped_again(NESTED / "model.ptl", tmp_path / "hostile.ptl", edit=edit)
    assert "'subprocess.check_output', which no model needs" in preheat("inspect", hostile, status=1)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda name, contents: None if name.endswith("data/0") else contents, "data/0"),
        (lambda name, contents: contents[:-4] if name.endswith("data/0") else contents, "reaches past the"),
        (lambda name, contents: contents[:99] if name.endswith("bytecode.pkl") else contents, "cut short"),
        (lambda name, contents: None if name.endswith("bytecode.pkl") else contents, "_save_for_lite_interpreter"),
        (lambda name, contents: bytes(40 << 20) if name.endswith("data/0") else contents, "inflates to more"),
    ],
)
def test_a_damaged_entry_is_named(tmp_path, edit, cause):
    damaged = zipped_again(NESTED / "model.ptl", tmp_path / "damaged.ptl", zipfile.ZIP_DEFLATED, edit)
    assert cause in preheat("run", damaged, "-i", first_input(NESTED, tmp_path), status=1)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_changed_byte_in_any_entry_is_refused(tmp_path, compression):
    sound = zipped_again(PTL / "mobile/traced_optimized/model.ptl", tmp_path / "sound.ptl", compression)
    entries = [entry for entry in zipfile.ZipFile(sound).infolist() if entry.file_size]
    assert {"code", "constants", "extra"} <= {entry.filename.split("/")[1] for entry in entries}
    for entry in entries:
        contents = bytearray(sound.read_bytes())
        start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", contents, entry.header_offset + 26))
        contents[start + entry.compress_size // 3] ^= 0x5A
        (tmp_path / "damaged.ptl").write_bytes(contents)
        complaint = preheat("inspect", tmp_path / "damaged.ptl", "--no-cache", status=1)
        assert entry.filename.split("/", 1)[1][:20] in complaint and "damaged" in complaint.split("entry")[-1]


def test_a_file_that_is_cut_short_says_so(tmp_path):
    (tmp_path / "half.ptl").write_bytes((NESTED / "model.ptl").read_bytes()[:15000])
    assert "cut short" in preheat("inspect", tmp_path / "half.ptl", status=1)


def test_changed_bytes_in_the_pickles_never_crash(tmp_path):
    def scramble(name, contents):
        changed = bytearray(contents)
        if name.endswith(("bytecode.pkl", "data.pkl")):
            changed[dice.randrange(len(changed))] = dice.randrange(256)
        return bytes(changed)

    dice, tensor, statuses = random.Random(0), first_input(NESTED, tmp_path), set()
    for _ in range(100):
        damaged = zipped_again(NESTED / "model.ptl", tmp_path / "damaged.ptl", edit=scramble)
        line = [*PREHEAT, "run", damaged, "--no-cache", "-i", tensor]
        statuses.add(subprocess.run(line, capture_output=True, timeout=60).returncode)
    assert statuses - {0} == {1}
