"""Chats with a language model that export.py or ExecuTorch's export_llm has written. Each line of input is a turn."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import transformers
from tokenizers.decoders import DecodeStream

import preheat


class ContextFull(Exception):
    pass


class LanguageModel:
    """Picks the likeliest next token, and runs only those tokens that the model's state does not hold yet."""

    def __init__(self, model: preheat.Model, context: int) -> None:
        self.model, self.context = model, context
        tokens, positions = model.methods["forward"].inputs
        self.longest_input = tokens.shape[1]
        self.takes_every_position = positions.shape != (1,)  # The files of export_llm take only the first.
        self.cached: list[int] = []

    def next_token(self, tokens: list[int]) -> int:
        if len(tokens) > self.context:
            raise ContextFull(f"the context is full: {len(tokens)} tokens do not fit in a cache of {self.context}")
        kept = len(self.cached)
        if kept >= len(tokens) or tokens[:kept] != self.cached:
            # A chat template may rewrite earlier turns. An earlier position would rewind a KV cache, but not the
            # state of a recurrent or convolutional layer, so the model starts again from its first token.
            self.model.reset_state()
            kept = 0
        for start in range(kept, len(tokens), self.longest_input):
            piece = tokens[start : start + self.longest_input]
            positions = np.arange(start, start + (len(piece) if self.takes_every_position else 1), dtype=np.int64)
            (logits,) = self.model.run(np.array([piece], np.int64), positions)
        self.cached = tokens
        return int(logits.reshape(-1, logits.shape[-1])[-1].argmax())

    def generate(self, prompt: list[int], end: int, limit: int) -> Iterator[int]:
        tokens = prompt
        while len(tokens) - len(prompt) < limit and (token := self.next_token(tokens)) != end:
            yield token
            tokens = [*tokens, token]


def questions() -> Iterator[str]:
    while True:
        try:
            yield input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return


def chat(model: LanguageModel, tokenizer: transformers.PreTrainedTokenizerBase, longest_reply: int) -> None:
    messages = []
    for question in filter(str.strip, questions()):
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
        stream, reply = DecodeStream(skip_special_tokens=True), ""
        for token in model.generate(prompt, tokenizer.eos_token_id, longest_reply):
            text = stream.step(tokenizer.backend_tokenizer, token) or ""  # A character may take several tokens.
            print(text, end="", flush=True)
            reply += text
        print()
        messages.append({"role": "assistant", "content": reply})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.pte")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder")
    parser.add_argument("--context", type=int, default=1024, help="tokens that the cache holds, unless the file says")
    parser.add_argument("--longest-reply", type=int, default=256, help="in tokens")
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()

    try:
        model = preheat.load(args.model, threads=args.threads)
        stated = [name for name in ("get_max_context_len", "get_max_seq_len") if name in model.methods]
        context = model.run(method=stated[0])[0] if stated else args.context
        tokenizer = transformers.AutoTokenizer.from_pretrained(args.tokenizer)
        chat(LanguageModel(model, context), tokenizer, args.longest_reply)
    except (ContextFull, preheat.Error) as error:
        sys.exit(f"\nchat: {error}")
    except KeyboardInterrupt:
        print()


if __name__ == "__main__":
    main()
