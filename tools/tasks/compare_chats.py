"""Compares rendered chats with those of transformers, for template files such as those that the package trl has."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from transformers.utils.chat_template_utils import render_jinja_template

import preheat

SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
EMPTY_TOKENIZER = {"model": {"type": "BPE", "vocab": {}, "merges": []}}
PLACE = {"type": "string", "description": 'A city, such as "Zürich" <b>'}
PARAMETERS = {
    "place": PLACE,
    "days": {"type": "array", "items": {"type": "integer"}, "description": "From today"},
    "unit": {"type": "string", "enum": ["°C", "°F"], "default": "°C", "description": "It's optional"},
}
FUNCTION = {
    "name": "weather",
    "description": "Gives the forecast.",
    "parameters": {"type": "object", "properties": PARAMETERS, "required": ["place"]},
}
ARGUMENTS = {"place": "Zürich", "days": [1, 2.5], "exact": True}
CALL = {"id": "call00001", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
SYSTEM = {"role": "system", "content": "Be brief."}
QUESTION = {"role": "user", "content": " Why is the sky blue? 你好 😀\n"}
ANSWER = {"role": "assistant", "content": "<think>\nLight scatters.\n</think>\n\nIt's the air. "}
TOOL_TURN = [
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "weather", "tool_call_id": "call00001", "content": '{"rain": 0.5}'},
]
TOOLS = {"tools": [{"type": "function", "function": FUNCTION}]}

# Each is a list of messages, and the template's variables.
CHATS: list[tuple[list[Any], dict[str, Any]]] = [
    ([QUESTION], {}),
    ([QUESTION], {"enable_thinking": False}),
    ([SYSTEM, QUESTION, ANSWER, QUESTION], {"enable_thinking": True}),
    ([QUESTION, ANSWER], {"add_generation_prompt": False}),
    ([QUESTION, QUESTION], {}),
    ([{"role": "user", "content": [{"type": "text", "text": "Hello"}]}], {}),
    ([SYSTEM, QUESTION], TOOLS),
    ([QUESTION, *TOOL_TURN, ANSWER, QUESTION], TOOLS),
]


def their_chat(template: str, messages: list[Any], variables: dict[str, Any]) -> str | None:
    """Gives None if the template fails on this chat."""
    try:
        settings = {"add_generation_prompt": True, **SPECIAL_TOKENS, **variables}
        return render_jinja_template([messages], chat_template=template, **settings)[0][0]
    except Exception:
        return None


def differences(template: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").write_text(json.dumps(EMPTY_TOKENIZER))
        Path(folder, "tokenizer_config.json").write_text(json.dumps({**SPECIAL_TOKENS, "chat_template": template}))
        tokenizer = preheat.Tokenizer(folder, cache=None)
    found = []
    for i, (messages, variables) in enumerate(CHATS):
        theirs = their_chat(template, messages, variables)
        try:
            ours = tokenizer.render_chat(messages, **variables)
        except preheat.Error as error:
            found += [f"chat {i}: {error}"] if theirs is not None else []
            continue
        if theirs is None:
            found.append(f"chat {i}: only transformers refuses it")
        elif ours != theirs:
            at = next(k for k in range(len(ours) + 1) if ours[k : k + 1] != theirs[k : k + 1])
            found.append(f"chat {i}: {ours[at : at + 40]!r}, expected {theirs[at : at + 40]!r}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", nargs="+", type=Path, metavar="FILE.jinja")
    args = parser.parse_args()

    equal = 0
    for path in args.templates:
        found = differences(path.read_text())
        equal += not found
        for difference in found:
            print(f"{path.stem}: {difference}", flush=True)
    print(f"{equal} of {len(args.templates)} templates give the same for all {len(CHATS)} chats")
    return int(equal < len(args.templates))


if __name__ == "__main__":
    sys.exit(main())
