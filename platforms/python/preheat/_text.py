"""Tokenizers and text generation."""

from __future__ import annotations

import json
import numbers
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from preheat import _native
from preheat._arguments import PathLike, c_name, c_path, count, encode, native_slot
from preheat._errors import InvalidArgumentError
from preheat._model import Model, cache_folder, load

if TYPE_CHECKING:
    from typing_extensions import Unpack

Message = Mapping[str, Any]
Finish = Literal["unfinished", "stop_token", "stop_string", "max_tokens", "context_full", "interrupted"]

_ADD_NO_TOKENS, _PLAIN_TEXT = 1, 2


def _json(fields: Mapping[str, object]) -> bytes:
    try:
        return json.dumps(dict(fields)).encode()
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(str(error)) from None


def _native_message(message: Message) -> tuple[bytes, bytes | None, bytes | None]:
    if not isinstance(message, Mapping) or "role" not in message:
        raise InvalidArgumentError(f'a message is a dict with a "role" and a "content", not {message!r}')
    fields = {name: value for name, value in message.items() if name != "role"}
    content = c_name(fields.pop("content")) if isinstance(fields.get("content"), str) else None
    return c_name(message["role"]), content, _json(fields) if fields else None


def _native_ids(ids: Iterable[int]) -> list[int]:
    return [count(token, 31, "a token") for token in ids]


class Tokenizer:
    """The tokenizer in a folder with tokenizer.json, as Hugging Face saves it. Threads may share it.

    It is prepared once into `cache`, which is as for `load`, and mapped afterwards.
    """

    def __init__(self, path: PathLike, *, cache: PathLike | bool | None = True) -> None:
        self._native = _native.Tokenizer(c_path(path), cache_folder(cache))

    @property
    def vocabulary_size(self) -> int:
        """One more than the largest id."""
        return self._native.vocabulary_size()

    def encode(self, text: str, *, add_special_tokens: bool = True, plain_text: bool = False) -> list[int]:
        """With `plain_text`, what looks like a special token stays text. Use that for text from a user."""
        return self._native.encode(encode(text), _ADD_NO_TOKENS * (not add_special_tokens) + _PLAIN_TEXT * plain_text)

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = False) -> str:
        return self._native.decode(_native_ids(ids), bool(skip_special_tokens))

    def render_chat(
        self, messages: Iterable[Message], *, add_generation_prompt: bool = True, **variables: object
    ) -> str:
        """Puts messages through the model's chat template, which also gets `variables`, such as `tools`."""
        return self._native.render_chat(
            list(map(_native_message, messages)), bool(add_generation_prompt), _json(variables)
        )

    def encode_chat(
        self, messages: Iterable[Message], *, add_generation_prompt: bool = True, **variables: object
    ) -> list[int]:
        """Renders and encodes a chat. Only the template's own text can become special tokens."""
        return self._native.encode_chat(
            list(map(_native_message, messages)), bool(add_generation_prompt), _json(variables)
        )


class Settings(TypedDict, total=False):
    """The keywords of `generate` and `chat`. The defaults are those of generation_config.json, or else greedy."""

    max_tokens: int
    repetition_penalty: float
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    seed: int
    stop: str | Iterable[str]
    ignore_stop_tokens: bool
    show_special_tokens: bool
    variables: Mapping[str, object]
    decoder_prompt: str


def _native_settings(settings: Mapping[str, Any]) -> dict[str, object]:
    native: dict[str, object] = {"stop": (), "variables": None, "decoder_prompt": None}
    for name, value in settings.items():
        if name in ("max_tokens", "top_k", "seed"):
            native[name] = count(value, 63, name)
        elif name in ("ignore_stop_tokens", "show_special_tokens"):
            native[name] = int(bool(value))
        elif name == "stop":
            native[name] = tuple(map(c_name, [value] if isinstance(value, str) else value))
        elif name in native:
            native[name] = _json(value) if name == "variables" else c_name(value)
        elif name not in Settings.__annotations__:
            raise InvalidArgumentError(f"there is no setting {name!r}, only {', '.join(Settings.__annotations__)}")
        elif isinstance(value, numbers.Real):
            native[name] = float(value)
        else:
            raise InvalidArgumentError(f"{name} must be a number, not {type(value).__name__}")
    return native


class Generation:
    """Iterating it generates a token at a time, and gives the new text. `read` does all at once."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._mark = generator._current = object()  # It tells whether a later generation has taken over.
        self.text = ""
        self.ids: list[int] = []
        """The generated tokens, with any stop token."""
        self.finish: Finish = "unfinished"
        self.prompt_tokens = generator._native.describe()[1]
        self.reused_tokens = 0
        """How many of the prompt's tokens did not have to be computed."""

    def __iter__(self) -> Generation:
        return self

    def __next__(self) -> str:
        with self._generator._lock:
            if self.finish == "unfinished" and self._generator._current is not self._mark:
                self.finish = "interrupted"
            if self.finish != "unfinished":
                raise StopIteration
            try:
                text, token = self._generator._native.next() or ("", -1)
            finally:
                self.finish, _, self.reused_tokens, _ = self._generator._native.describe()
        self.text += text
        if token >= 0:
            self.ids.append(token)
        return text

    def read(self) -> str:
        """Generates to the end, and gives the whole text."""
        for _ in self:
            pass
        return self.text


class Generator:
    """A language model with one conversation. Starting a generation ends any that is under way.

    Args:
        model: An exported model's path, or an open one, whose weights are then shared.
        tokenizer: Its tokenizer, or the folder of that.
        encoder: The model's encoder, if that is a file of its own.
        options: Those of `load`.
    """

    def __init__(
        self,
        model: PathLike | Model,
        tokenizer: PathLike | Tokenizer,
        *,
        encoder: PathLike | Model | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(tokenizer, Tokenizer):
            tokenizer = Tokenizer(tokenizer, cache=options.get("cache", True))
        if not isinstance(model, Model):
            model = load(model, **{"last_position_only": True, **options})
        if encoder is not None and not isinstance(encoder, Model):
            encoder = load(
                encoder, **{name: options[name] for name in ("threads", "cache", "precision") if name in options}
            )
        self.tokenizer = tokenizer
        self._native = _native.Generator(model._native, tokenizer._native, encoder._native if encoder else None)
        self._lock = threading.Lock()
        self._current: object = None

    @property
    def context_tokens(self) -> int | None:
        """How many tokens the model can hold, if its file says."""
        with self._lock:
            return self._native.describe()[3] or None

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation so far. Assign to it to give a system prompt, to edit or drop a turn, or to start again."""
        with self._lock:
            described = self._native.messages()
        return tuple(
            {"role": role, **({} if content is None else {"content": content}), **json.loads(fields or "{}")}
            for role, content, fields in described
        )

    @messages.setter
    def messages(self, messages: Iterable[Message]) -> None:
        with self._lock:
            self._native.set_messages(list(map(_native_message, messages)))

    def generate(self, prompt: str | Iterable[int] | Any, **settings: Unpack[Settings]) -> Generation:
        """Continues a text or token ids, or has the model's encoder take them, or an array such as a spectrogram."""
        native: object
        if isinstance(prompt, str):
            native = encode(prompt)
        elif getattr(prompt, "ndim", 1) > 1:
            native = (
                native_slot("features", np.ascontiguousarray(prompt) if isinstance(prompt, np.ndarray) else prompt),
            )
        else:
            native = _native_ids(prompt)
        with self._lock:
            self._native.start(native, _native_settings(settings))
            return Generation(self)

    def chat(self, text: str | None = None, **settings: Unpack[Settings]) -> Generation:
        """Replies to the messages and then to the user's `text`. The text and the reply join the messages."""
        with self._lock:
            self._native.start_chat(None if text is None else c_name(text), _native_settings(settings))
            return Generation(self)

    def cancel(self) -> None:
        """Ends the generation that is under way, from any thread. The conversation stays usable."""
        self._native.cancel()

    def save(self, path: PathLike) -> None:
        """Writes the messages and the filled part of the model's state to a file."""
        with self._lock:
            self._native.save(c_path(path))

    def restore(self, path: PathLike) -> None:
        """Goes on from a saved conversation. A damaged file, or one of another model, changes nothing."""
        with self._lock:
            self._native.restore(c_path(path))
