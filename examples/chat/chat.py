"""Chats with a language model that export.py or ExecuTorch's export_llm has written. Each line of input is a turn."""

import sys
from pathlib import Path

import preheat

if len(sys.argv) not in (2, 3):
    sys.exit("usage: chat.py MODEL [TOKENIZER_FOLDER]")
folder = sys.argv[2] if len(sys.argv) == 3 else Path(sys.argv[1]).with_suffix("")  # export.py saves it there.
try:
    generator = preheat.Generator(sys.argv[1], folder)
    for line in sys.stdin:
        for text in generator.chat(line.strip(), max_tokens=256):
            print(text, end="", flush=True)
        print()
except preheat.Error as error:
    sys.exit(f"chat: {error}")
