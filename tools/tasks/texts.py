"""Seeded texts that try a tokenizer, and small tokenizers of each kind that are trained on them."""

from __future__ import annotations

import json
import random
from collections.abc import Sequence
from typing import Any

import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

WORDS = (
    "the of and to in is you that it he was for on are as with his they I at be this have from or one had by word "
    "Hello World don't we've I'll she's THEY'RE it'd "
    "naïve café Straße İstanbul ÅNGSTRÖM ΟΔΥΣΣΕΥΣ ﬁne ｆｕｌｌ ǅ ½ x² Ⅻ "
    "привет мир שלום مرحبا नमस्ते สวัสดี 你好 世界 こんにちは カタカナ ｶﾞ 안녕하세요 한 tokenization unbelievably"
).split()
CODE = (
    "def f(x):\n    return x**2", "if (a != b) { c += 1; }", "</div>", "https://example.com/a?b=c&d=%20",
    "#include <x>", "a_b.c->d", "\\n", "''", "...", "$1,234.56", "3.14159", "0x1F", "1234567890", "٣٤", "<0x41>",
    "##ing", "▁", "Ġ",
)  # fmt: skip
EMOJI = ("😀", "👍🏽", "👨‍👩‍👧", "🇩🇪", "❤️", "1️⃣", "🧑‍💻", "🫨", "©")
SPACES = (" ",) * 12 + ("", "", "  ", "   ", "\n", "\n\n", "\r\n", "\t", " \n ", "\u00a0", "\u3000", "\u2009", "\u200b")
# Controls and Latin, combining marks, other alphabets, punctuation and symbols, ideographs, and the higher planes.
BLOCKS = (
    (0, 0x24F), (0x300, 0x36F), (0x1AB0, 0x1DFF), (0x370, 0x11FF), (0x1200, 0x1FFF), (0x2000, 0x33FF), (0x4E00, 0x9FFF),
    (0xAC00, 0xD7A3), (0xF900, 0xFFFF), (0x1F300, 0x1FAFF), (0x1D400, 0x1D7FF), (0x20000, 0x2FFFF),
)  # fmt: skip

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHAT_TOKENS = ["<s>", "</s>", "<unk>", "<|user|>", "<|assistant|>", "<|system|>"]


def mixed_texts(count: int, seed: int, special_tokens: Sequence[str] = ()) -> list[str]:
    rng = random.Random(seed)

    def characters() -> str:
        first, last = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 4)))

    def piece() -> str:
        kind = rng.random()
        if kind < 0.55:
            return rng.choice(WORDS) + (chr(rng.randint(0x300, 0x36F)) * rng.randint(1, 2) if kind < 0.05 else "")
        return characters() if kind < 0.75 else rng.choice(CODE if kind < 0.88 else (*EMOJI, *special_tokens))

    return [
        rng.choice(("", "", " ", "\n")) + "".join(piece() + rng.choice(SPACES) for _ in range(rng.randint(0, 24)))
        for _ in range(count)
    ]


def _trained(model: Any, trainer: Any, size: int, **components: Any) -> Any:
    tokenizer = tokenizers.Tokenizer(model)
    for name, component in components.items():
        setattr(tokenizer, name, component)
    tokenizer.train_from_iterator(mixed_texts(size, seed=1), trainer)
    tokenizer.add_tokens(
        [
            AddedToken("<think>", normalized=False),
            AddedToken("World", single_word=True),
            AddedToken("<pad>", lstrip=True, rstrip=True, normalized=False),
        ]
    )
    return tokenizer


def _with_fields(tokenizer: Any, **fields: Any) -> Any:
    description = json.loads(tokenizer.to_str())
    description["model"].update(fields)
    return tokenizers.Tokenizer.from_str(json.dumps(description))


def _with_byte_tokens(tokenizer: Any) -> Any:
    vocabulary = json.loads(tokenizer.to_str())["model"]["vocab"]
    names = [f"<0x{byte:02X}>" for byte in range(256)]
    if isinstance(vocabulary, list):
        vocabulary += [[name, -20.0] for name in names]
    else:
        vocabulary = {token: i for i, token in enumerate(dict.fromkeys([*vocabulary, *names]))}
    return _with_fields(tokenizer, vocab=vocabulary, byte_fallback=True)


def train_tokenizers(size: int) -> dict[str, Any]:
    """Trains tokenizers of about `size` tokens, which between them have every component that Preheat reads."""
    n, p, d = normalizers, pre_tokenizers, decoders
    common = {"vocab_size": size, "special_tokens": CHAT_TOKENS, "show_progress": False}
    few = {**common, "limit_alphabet": size // 3}
    framing = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    bytes_back = d.Sequence([d.Replace("▁", " "), d.ByteFallback(), d.Fuse(), d.Strip(" ", 1, 0)])
    byte_level = _trained(
        models.BPE(),
        trainers.BpeTrainer(**common, initial_alphabet=p.ByteLevel.alphabet()),
        size,
        normalizer=n.NFC(),
        pre_tokenizer=p.Sequence([p.Split(Regex(LLAMA3_PATTERN), "isolated"), p.ByteLevel(False, use_regex=False)]),
        post_processor=processors.Sequence([processors.ByteLevel(), framing]),
        decoder=d.ByteLevel(),
    )
    llama = _trained(
        models.BPE(unk_token="<unk>", fuse_unk=True),
        trainers.BpeTrainer(**few),
        size,
        pre_tokenizer=p.Metaspace(),
        post_processor=framing,
        decoder=bytes_back,
    )
    llama = _with_byte_tokens(llama)
    llama.pre_tokenizer = p.Metaspace(prepend_scheme="first", split=False)
    older_llama = tokenizers.Tokenizer.from_str(llama.to_str())
    older_llama.pre_tokenizer, older_llama.normalizer = None, n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")])
    unigram = _trained(
        models.Unigram(),
        trainers.UnigramTrainer(**{**common, "vocab_size": size + 4 * size // 3}, unk_token="<unk>"),
        size // 8,
        normalizer=n.Sequence([n.Nmt(), n.NFKC(), n.Strip(False, True), n.Replace(Regex(" {2,}"), " ")]),
        pre_tokenizer=p.Sequence([p.Digits(), p.Metaspace()]),
        decoder=d.Sequence([d.Metaspace(), d.ByteFallback()]),
    )
    return {
        "byte_level": _with_fields(byte_level, ignore_merges=True),
        "byte_fallback": llama,
        "byte_fallback_older": tokenizers.Tokenizer.from_str(older_llama.to_str()),
        "unigram": _with_byte_tokens(unigram),
        "word_piece": _trained(
            models.WordPiece(unk_token="<unk>", max_input_chars_per_word=12),
            trainers.WordPieceTrainer(**few),
            size,
            normalizer=n.BertNormalizer(),
            pre_tokenizer=p.BertPreTokenizer(),
            post_processor=processors.BertProcessing(("</s>", 1), ("<s>", 0)),
            decoder=d.WordPiece(),
        ),
        "suffix": _trained(
            models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
            trainers.BpeTrainer(**few, end_of_word_suffix="</w>"),
            size,
            normalizer=n.Sequence([n.NFKD(), n.StripAccents(), n.Lowercase()]),
            pre_tokenizer=p.Sequence(
                [
                    p.Split(Regex(r"[\p{Han}&&[^好]]+|\d"), "merged_with_previous"),
                    p.CharDelimiterSplit("e"),
                    p.Punctuation("contiguous"),
                    p.Whitespace(),
                ]
            ),
            post_processor=processors.RobertaProcessing(("</s>", 1), ("<s>", 0)),
            decoder=d.BPEDecoder(),
        ),
    }
