"""The commands tokenize, generate and chat."""

import json
import os
import pty
import subprocess

import pytest

from tests.cli.command import PREHEAT, preheat, report
from tools.cases.case import FIXTURES

TEXT = FIXTURES.parent / "text"
TOKENIZER = TEXT / "byte_level"
HYBRID = (TEXT / "models/hybrid.pt2", "--tokenizer", TOKENIZER)
ANSWERS = json.loads((TEXT / "models/answers.json").read_text(encoding="utf-8"))


def fed(text, *words, **options):
    return subprocess.run([*PREHEAT, *map(str, words)], input=text, capture_output=True, timeout=120, **options)


def test_tokenize_encodes_and_decodes_each_line():
    texts, ids, decoded = zip(*json.loads((TOKENIZER / "answers.json").read_text(encoding="utf-8"))[:8], strict=True)
    for given, options, expected in [(texts, [], ids), (ids, ["--decode"], decoded)]:
        lines = "\r\n".join(map(json.dumps, given)).encode()
        printed = fed(lines, "tokenize", TOKENIZER, *options, check=True).stdout
        assert tuple(map(json.loads, printed.splitlines())) == expected


@pytest.mark.parametrize(
    ("line", "options"), [(b"Hello", []), (b'"\xff"', []), (b'"\\ud800"', []), (b"[-1]", ["--decode"])]
)
def test_tokenize_names_a_bad_line(line, options):
    done = fed(b"\n" + line, "tokenize", TOKENIZER, *options)
    assert done.returncode == 1 and b"line 2: expected a JSON" in done.stderr


def test_clearing_the_cache_removes_tokenizers(tmp_path):
    fed(b"", "tokenize", TOKENIZER, "--cache", tmp_path, check=True)
    assert len(list(tmp_path.glob("*.tokenizer"))) == 1
    preheat("cache", "clear", "--cache", tmp_path)
    assert not list(tmp_path.glob("*.tokenizer"))


def test_generate_reports_pytorchs_tokens_also_from_a_saved_prefix(tmp_path):
    expected, prompt = ANSWERS["generated"]["hybrid"], ("--prompt", ANSWERS["prompt"])
    assert report("generate", *HYBRID, *prompt, "--max-tokens", 0, "--save", tmp_path / "prefix")["ids"] == []
    options = (
        "--max-tokens",
        len(expected),
        "--temperature",
        0,
        "--ignore-stop-tokens",
        "--restore",
        tmp_path / "prefix",
    )
    generated = report("generate", *HYBRID, *prompt, *options)
    assert (generated["ids"], generated["finish"]) == (expected, "max_tokens")
    assert generated["reused_tokens"] == generated["prompt_tokens"] - 1
    assert generated["first_token_ms"] > 0 and generated["token_ms"] > 0


def test_generate_reports_a_full_context():
    assert "the context is full" in preheat("generate", *HYBRID, "--prompt", "a b " * 300, status=1)
    done = fed(b"", "generate", *HYBRID, "--prompt", "a", "--ignore-stop-tokens", check=True)
    assert b"the context is full" in done.stderr


def test_chat_edits_saves_and_loads(tmp_path):
    def answers(*lines):
        return fed("\n".join(lines).encode(), "chat", *HYBRID, "--max-tokens", 5, check=True).stdout

    first, both = answers("Hello"), answers("Hello", "How?")
    assert (
        first == report("generate", *HYBRID, "--chat", "--prompt", "Hello", "--max-tokens", 5)["text"].encode() + b"\n"
    )
    second = both.removeprefix(first)
    assert answers("Hello", "Why?", "/edit How?", "/retry").endswith(second * 2)
    assert answers("Why?", "/undo", "Hello", f"/save {tmp_path}/chat", "/clear", "Hello").endswith(first * 2)
    assert answers(f"/load {tmp_path}/chat", "How?", "/quit", "Hello") == second


def test_chat_prompts_at_a_terminal_and_survives_a_failure():
    ours, theirs = pty.openpty()
    os.write(ours, b"/load no-such-file\nHello\n\x04")
    done = fed(None, "chat", *HYBRID, "--max-tokens", 5, stdin=theirs, check=True)
    os.close(ours)
    os.close(theirs)
    assert done.stderr.count(b"\n> ") == 3 and b"cannot read" in done.stderr and b"5 tokens" in done.stderr


def test_a_chat_that_ends_in_a_failed_edit_is_saved_with_its_last_turn(tmp_path):
    chat = ("chat", *HYBRID, "--max-tokens", 5)
    failed = fed(b"Hello\n/edit " + b"a b " * 300, *chat, "--save", tmp_path / "chat")
    assert failed.returncode == 1 and b"the context is full" in failed.stderr
    assert fed(b"/retry", *chat, "--restore", tmp_path / "chat", check=True).stdout == failed.stdout != b""


@pytest.mark.parametrize("name", ["notes", "missing/chat", "."])
def test_a_chat_refuses_a_path_to_save_to_before_it_answers(tmp_path, name):
    (tmp_path / "notes").write_text("Not a conversation")
    refused = fed(b"Hello\n", "chat", *HYBRID, "--max-tokens", 5, "--save", tmp_path / name)
    assert (refused.returncode, refused.stdout) == (1, b"") and b"cannot write" in refused.stderr
    assert (tmp_path / "notes").read_text() == "Not a conversation"
