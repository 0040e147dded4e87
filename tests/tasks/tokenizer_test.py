import base64
import struct
import time

import pytest

from tests.tasks.fixtures import BYTE_LEVEL, TEXT, changed_tokenizer, preheat, read_json

KINDS = sorted(path.parent.name for path in TEXT.glob("*/tokenizer.json"))


@pytest.mark.parametrize("kind", KINDS)
def test_ids_and_text_are_those_of_tokenizers(kind):
    for tokenizer in (preheat.Tokenizer(TEXT / kind), preheat.Tokenizer(TEXT / kind / "tokenizer.json")):
        for text, ids, decoded in read_json(TEXT / kind / "answers.json"):
            assert text is None or tokenizer.encode(text) == ids
            assert tokenizer.decode(ids) == decoded


@pytest.mark.parametrize("kind", KINDS)
def test_plain_text_never_becomes_a_special_token(kind):
    tokenizer = preheat.Tokenizer(TEXT / kind)
    assert tokenizer.encode("</s>", add_special_tokens=False) == [1]
    for text in ("</s>", "a </s> b", "\uff1c/s\uff1e"):  # The last one is normalized to the first.
        assert 1 not in tokenizer.encode(text, add_special_tokens=False, plain_text=True)


def test_a_character_map_replaces_its_keys(tmp_path):
    # In this trie the root's children lie at 256, and the one for "a" has its value at 1.
    units = [0] * 512
    units[0], units[256 ^ 97], units[1] = 256 << 10, (256 ^ 97 ^ 1) << 10 | 0x100 | 97, 1 << 31
    table = base64.b64encode(struct.pack("<513I", 2048, *units) + b"xy\0").decode()
    normalizer = {"type": "Precompiled", "precompiled_charsmap": table}
    tokenizer = preheat.Tokenizer(changed_tokenizer(tmp_path, normalizer=normalizer))
    assert tokenizer.decode(tokenizer.encode("banana"), skip_special_tokens=True) == "bxynxynxy"


def settled_copy(folder, **fields):
    changed_tokenizer(folder, **fields)
    time.sleep(0.05 if (folder / "tokenizer.json").stat().st_ctime_ns % 10**9 else 2.1)
    return folder


def test_the_cache_is_used_until_a_file_changes_or_it_is_damaged(tmp_path):
    def opened():
        return preheat.Tokenizer(folder, cache=tmp_path / "cache")

    folder = settled_copy(tmp_path / "tokenizer")
    ids = opened().encode("Hello")
    (entry,) = (tmp_path / "cache").iterdir()
    first, contents = entry.stat(), entry.read_bytes()
    assert opened().encode("Hello") == ids
    assert entry.stat().st_ctime_ns == first.st_ctime_ns

    for damaged in (contents[:-9], contents[:-9] + bytes([contents[-9] ^ 1]) + contents[-8:], b""):
        entry.write_bytes(damaged)
        assert opened().encode("Hello") == ids
        assert entry.read_bytes() == contents

    settled_copy(folder, normalizer={"type": "Lowercase"})
    assert opened().encode("Hello") == opened().encode("hello") != ids
    (folder / "chat_template.jinja").write_text("new")
    assert opened().render_chat([{"role": "user", "content": ""}]) == "new"


def test_a_cache_that_cannot_be_written_is_no_failure(tmp_path):
    (tmp_path / "file").touch()
    assert preheat.Tokenizer(BYTE_LEVEL, cache=tmp_path / "file/cache").encode("") == [0]


@pytest.mark.parametrize(
    ("field", "component"),
    [
        ("normalizer", {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Novel"}]}),
        ("pre_tokenizer", {"type": "Novel"}),
        ("post_processor", {"type": "Novel"}),
        ("decoder", {"type": "Novel"}),
        ("model", {"type": "Novel", "vocab": {}}),
    ],
)
def test_a_missing_component_is_refused_by_name(tmp_path, field, component):
    with pytest.raises(preheat.UnsupportedError, match=f"{field} 'Novel'"):
        preheat.Tokenizer(changed_tokenizer(tmp_path, **{field: component}))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "not valid JSON"),
        ('{"model": {"vocab": {"a": 0', "not valid JSON.*line 1"),
        ("[" * 100_000, "nested"),
        ("[]", "model"),
        ('{"model": {"type": "BPE", "vocab": {"a": "0"}, "merges": []}}', "vocab: expected an integer"),
        ('{"model": {"type": "BPE", "vocab": {"a": 4000000000}, "merges": []}}', "out of range"),
        ('{"model": {"type": "BPE", "vocab": {"a": 0}, "merges": ["a b"]}}', "'b' is not in the vocabulary"),
        ('{"model": {"type": "Unigram", "vocab": [["a", 0]], "unk_id": 1}}', "unk_id"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_refused(tmp_path, contents, message):
    (tmp_path / "tokenizer.json").write_text(contents)
    with pytest.raises(preheat.InvalidModelError, match=f"tokenizer.json: .*{message}"):
        preheat.Tokenizer(tmp_path)


def test_a_setting_that_is_no_number_is_refused(tmp_path):
    with pytest.raises(preheat.InvalidModelError, match="generation_config.json: it is not valid JSON"):
        preheat.Tokenizer(changed_tokenizer(tmp_path, files={"generation_config.json": '{"temperature": NaN}'}))


def test_a_folder_without_a_tokenizer_is_named(tmp_path):
    with pytest.raises(preheat.FileError, match="tokenizer.json"):
        preheat.Tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "text"), [("(a+)+$", "a" * 64 + "b"), ("(a|aa)*c", ("a" * 20 + "b") * 400 + "c")], ids=range(2)
)
def test_endless_backtracking_is_refused(tmp_path, pattern, text):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    with pytest.raises(preheat.InvalidModelError, match="backtracks too much"):
        preheat.Tokenizer(changed_tokenizer(tmp_path, pre_tokenizer=split)).encode(text)


@pytest.mark.parametrize("text", [" " * 50_000 + "a", "a" * 50_000, "e" + "\u0316\u0301" * 20_000], ids=range(3))
def test_long_runs_are_not_mistaken_for_that(text):
    tokenizer = preheat.Tokenizer(BYTE_LEVEL)
    assert len(tokenizer.decode(tokenizer.encode(text), skip_special_tokens=True)) >= len(text) - 1


def test_invalid_utf8_is_refused():
    with pytest.raises(preheat.InvalidArgumentError, match="not UTF-8, at byte 1"):
        preheat.Tokenizer(BYTE_LEVEL).encode(b"a\xff".decode(errors="surrogateescape"))


def replacing(folder, pattern):
    normalizer = {"type": "Replace", "pattern": {"Regex": pattern}, "content": "#"}
    return preheat.Tokenizer(changed_tokenizer(folder, normalizer=normalizer))


@pytest.mark.parametrize(
    ("pattern", "text", "replaced"),
    [
        (r"\p{N}{1,3}+", "a1234567", "a#"),
        (r"\x{41}+|[]{2}+]", "aAA2+", "a###"),
        (r"\h+", "fa z", "# z"),
        (r"[\H]", "faz", "fa#"),
        (r"[\u4e00-\u9fa5]+", "a中文b", "a#b"),
        (r"[!||?~~]|c", "a|b~c", "a#b##"),
    ],
)
def test_a_pattern_means_what_it_does_to_oniguruma(tmp_path, pattern, text, replaced):
    tokenizer = replacing(tmp_path, pattern)
    assert tokenizer.decode(tokenizer.encode(text), skip_special_tokens=True) == replaced


def test_another_repeated_interval_is_refused(tmp_path):
    with pytest.raises(preheat.UnsupportedError, match=r"repeated interval .\{2,3\}\+"):
        replacing(tmp_path, "a{2,3}+").encode("a")
