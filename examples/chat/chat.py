"""Chats with a language model that export.py or ExecuTorch's export_llm has written. Each line of input is a turn."""

import sys

import preheat

if len(sys.argv) != 3:
    sys.exit("usage: chat.py MODEL TOKENIZER_FOLDER")
try:
    generator = preheat.Generator(sys.argv[1], sys.argv[2])
    for line in sys.stdin:
        for text in generator.chat(line.strip(), max_tokens=256):
            print(text, end="", flush=True)
        print()
except preheat.Error as error:
    sys.exit(f"chat: {error}")
