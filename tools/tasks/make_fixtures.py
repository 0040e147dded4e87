"""Writes tests/fixtures/text: small tokenizers, chats and language models, with the answers of their own libraries."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from tools.cases.case import FIXTURES
from tools.cases.writer import archive_of
from tools.tasks.compare_chats import CHATS, SPECIAL_TOKENS, their_chat
from tools.tasks.texts import CHAT_TOKENS, mixed_texts, train_tokenizers

FOLDER = FIXTURES.parent / "text"
WIDTH, CONTEXT, WINDOW, CHUNK, STEPS = 8, 256, 12, 8, 24
PROMPT = "Hello World, the word is 你好"


class Toy(nn.Module):
    """A layer of attention with a cache. A hybrid has a causal conv before that, and a ring has a sliding window."""

    def __init__(self, kind: str, vocabulary: int) -> None:
        super().__init__()
        self.kind, self.length = kind, WINDOW + CHUNK if kind == "ring" else CONTEXT
        self.embedding, self.head = nn.Embedding(vocabulary, WIDTH), nn.Linear(WIDTH, vocabulary, bias=False)
        self.keys = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("cache", torch.zeros(self.length, WIDTH))
        self.register_buffer("held", torch.full((self.length,), CONTEXT))
        self.register_buffer("previous", torch.zeros(1, WIDTH))

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.embedding(tokens[0]) + torch.sin(positions[:, None] * torch.arange(1, WIDTH + 1))

    def attend(self, x: Tensor, positions: Tensor, keys: Tensor, held: Tensor) -> Tensor:
        age = positions[:, None] - held
        visible = (age >= 0) & (age < (WINDOW if self.kind == "ring" else CONTEXT))
        return self.head(x + 4 * F.scaled_dot_product_attention(x[None], keys[None], keys[None], visible))

    def whole(self, tokens: Tensor, encoded: Tensor | None = None) -> Tensor:
        """Gives the logits of a whole text, without the cache."""
        positions = torch.arange(tokens.shape[1])
        x = self.embed(tokens, positions) + (0 if encoded is None else encoded.mean(1))
        if self.kind == "hybrid":
            x = x + F.pad(x, (0, 0, 1, 0))[:-1]
        return self.attend(x, positions, self.keys(x), positions)

    def cached(self, tokens: Tensor, positions: Tensor, encoded: Tensor | None = None) -> Tensor:
        x = self.embed(tokens, positions) + (0 if encoded is None else encoded.mean(1))
        if self.kind == "hybrid":
            joined = torch.cat([self.previous, x])
            self.previous.copy_(x[-1:])
            x = x + joined[:-1]
        slots = positions % self.length if self.kind == "ring" else positions
        self.cache[slots], self.held[slots] = self.keys(x), positions
        return self.attend(x, positions, self.cache, self.held)


class Method(nn.Module):
    def __init__(self, toy: Toy, function: Any) -> None:
        super().__init__()
        self.toy, self.function = toy, function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(self.toy, *inputs)


def exported(toy: Toy) -> dict[str, Any]:
    """Each kind also has another calling convention."""
    tokens, positions = torch.tensor([[1, 2, 3]]), torch.arange(3)
    n = Dim("n", max=CONTEXT if toy.kind in ("stateless", "encoder") else CHUNK)

    def method(function: Any, inputs: tuple[Tensor, ...], *shapes: Any) -> Any:
        return torch.export.export(Method(toy, function), inputs, dynamic_shapes=(shapes,))

    def from_first(toy: Toy, tokens: Tensor, first: Tensor) -> Tensor:
        return toy.cached(tokens, first + torch.arange(tokens.shape[1]))[:, -1]

    if toy.kind == "stateless":
        stops = torch.export.export(Method(toy, lambda _: (3, 100)), ())  # Only the first is a special token.
        return {"forward": method(Toy.whole, (tokens,), {1: n}), "get_eos_ids": stops}
    if toy.kind == "hybrid":
        return {"forward": method(from_first, (tokens.int(), positions[:1]), {1: n}, None)}
    if toy.kind != "encoder":
        return {"forward": method(Toy.cached, (tokens, positions), {1: n}, {0: n})}
    step = (torch.tensor([[0]]), torch.zeros(1, 3, WIDTH), torch.tensor([0]))
    return {
        "encoder": method(lambda toy, tokens: toy.embedding(tokens), (tokens,), {1: n}),
        "text_decoder": method(lambda toy, x, encoded, at: toy.cached(x, at, encoded), step, None, {1: n}, None),
    }


def unconnected(toy: Toy, takes_encoded: bool) -> dict[str, Any]:
    """The decoder reads a buffer that the encoder fills, but the programs of an archive share none."""

    def encode(toy: Toy, tokens: Tensor) -> Tensor:
        toy.previous.copy_(toy.embedding(tokens).mean(1))
        return toy.embedding(tokens)

    def decode(toy: Toy, token: Tensor, position: Tensor, *encoded: Tensor) -> Tensor:
        return toy.cached(token, position, sum(encoded, toy.previous[None]))

    step = (torch.tensor([[0]]), torch.tensor([0]), *[torch.zeros(1, 3, WIDTH)] * takes_encoded)
    return {
        "encoder": torch.export.export(Method(toy, encode), (torch.tensor([[1, 2, 3]]),)),
        "decoder": torch.export.export(Method(toy, decode), step),
    }


def greedy(toy: Toy, prompt: list[int]) -> list[int]:
    encoded = toy.embedding(torch.tensor([prompt])) if toy.kind == "encoder" else None
    tokens = prompt.copy() if encoded is None else [0]
    for _ in range(STEPS):
        best = toy.whole(torch.tensor([tokens]), encoded)[0, -1].topk(2)
        assert best.values[0] - best.values[1] > 1e-3, "rounding could decide this token"
        tokens.append(int(best.indices[0]))
    return tokens[-STEPS:]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n")


def answers_of(tokenizer: Any) -> list[Any]:
    """Each is a text or None, ids, and what those decode to."""
    rng = random.Random(0)
    texts = ["", *mixed_texts(24, 0, [*CHAT_TOKENS[:2], "<think>", "<pad>"])]
    pairs: list[tuple[str | None, list[int]]] = [(text, tokenizer.encode(text).ids) for text in texts]
    pairs += [(None, [rng.randrange(tokenizer.get_vocab_size() + 1) for _ in range(12)]) for _ in range(8)]
    return [(text, ids, tokenizer.decode(ids, skip_special_tokens=False)) for text, ids in pairs]


@torch.no_grad()
def main() -> None:
    trained = train_tokenizers(360)
    for name, tokenizer in trained.items():
        write_json(FOLDER / name / "tokenizer.json", json.loads(tokenizer.to_str()))
        write_json(FOLDER / name / "answers.json", answers_of(tokenizer))

    write_json(FOLDER / "byte_level/tokenizer_config.json", SPECIAL_TOKENS)
    write_json(FOLDER / "byte_level/generation_config.json", {"eos_token_id": 1, "decoder_start_token_id": 0})
    templates = {path.stem: path.read_text() for path in sorted((FOLDER / "templates").glob("*.jinja"))}
    rendered = {name: [their_chat(template, *chat) for chat in CHATS] for name, template in templates.items()}
    write_json(FOLDER / "templates/answers.json", {"chats": CHATS, "rendered": rendered})

    (FOLDER / "models").mkdir(exist_ok=True)
    generated = {}
    for kind in ("cache", "hybrid", "ring", "stateless", "encoder"):
        torch.manual_seed(0)
        toy = Toy(kind, trained["byte_level"].get_vocab_size())
        generated[kind] = greedy(toy, trained["byte_level"].encode(PROMPT).ids)
        (FOLDER / f"models/{kind}.pt2").write_bytes(archive_of(exported(toy)))
    for name, takes_encoded in [("unconnected", False), ("half_connected", True)]:
        (FOLDER / f"models/{name}.pt2").write_bytes(archive_of(unconnected(Toy("encoder", 8), takes_encoded)))
    write_json(FOLDER / "models/answers.json", {"prompt": PROMPT, "generated": generated})


if __name__ == "__main__":
    main()
