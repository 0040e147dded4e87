"""Models whose strings, lists and sequences depend on data."""

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from tools.cases.recipes.mobile_recipe import Recipe, for_inference, samples
from tools.cases.recipes.scripts import scripted

LETTERS = ["<s>", "|", "A", "b", "\u00e9", "ch"]


class Labels(nn.Module):
    """Labels that data chooses from a list, from a dict and by a branch, and lists that are sorted by data."""

    names: dict[int, str]

    def __init__(self) -> None:
        super().__init__()
        self.labels = ["cat", "", "guinea pig", "dog"]
        self.names = {3: "three", 0: "zero", 1: "one"}

    def forward(self, x: Tensor) -> tuple[list[str], list[bool], list[Tensor], list[float], list[tuple[float, str]]]:
        best = int(x.argmax())
        label = self.labels[best]
        size = "large" if x.max() > 1 else "small"
        texts = [
            label,
            self.labels[-1 - best].upper(),
            self.names.get(best, "other"),
            f"a {size} {label}!",
            "wxyz"[best],
        ]
        texts.append(self.names[int(x[:2].argmin())])
        truths = [label == "dog", label != size, label in ["cat", ""], best in self.names, len(label) > 3]
        scores = [float(score) for score in x]
        ranked = [(float(x[i].round()), name) for i, name in enumerate(self.labels)]
        ranked.sort(reverse=True)
        rows = list(x.unbind())
        rows.sort(reverse=True)
        return texts, truths, rows, sorted(scores), ranked


def labels() -> Recipe:
    return scripted(Labels(), [torch.randn(4) * 0.4 + torch.eye(4)[i] * (i + 1) / 2 for i in (0, 1, 2, 3)])


class Transcripts(nn.Module):
    """The ways in which speech models collapse the best path into a transcript."""

    def __init__(self) -> None:
        super().__init__()
        self.letters = LETTERS

    def forward(self, scores: Tensor) -> str:
        previous, text = "", ""
        for index in scores.argmax(-1):
            letter = self.letters[index]
            if letter == previous:
                continue
            if letter == "<s>":
                previous = ""
                continue
            text += letter
            previous = letter
        return text.replace("|", " ").strip().lower()

    @torch.jit.export
    def by_lists(self, scores: Tensor) -> tuple[str, str, int]:
        kept: list[Tensor] = []
        for index in torch.unique_consecutive(scores.argmax(-1)):
            if index != 0:
                kept.append(index)
        letters = [self.letters[index] for index in kept]
        last = letters[-1] if len(letters) > 0 else "none"
        return "".join(letters).replace("ch", "[k]").lstrip("|"), ", ".join(letters) + last, len(kept)

    @torch.jit.export
    def by_growing(self, scores: Tensor) -> str:
        path = scores.argmax(-1)
        text = ""
        for index in path[path > 0]:
            text = text + self.letters[int(index)]
        return text.rstrip("|b")


def transcripts() -> Recipe:
    paths = [[1, 2, 2, 0, 2, 5, 1, 1, 4, 3, 3, 1], [0] * 12, [5, 0, 5, 5, 3, 1, 0, 1, 2, 4, 4, 0]]
    inputs = [torch.eye(len(LETTERS))[path] for path in paths]
    methods = [method for method in ("forward", "by_lists", "by_growing") for _ in inputs]
    return scripted(Transcripts(), inputs * 3, methods)


class PackedSequences(nn.Module):
    """Recurrent layers over a packed batch, with their final states, and the packed rows themselves."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(3, 2, 2, bidirectional=True)
        self.gru = nn.GRU(4, 3)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        middle, (hidden, cell) = self.lstm(packed)
        last, state = self.gru(middle)
        padded, counts = rnn.pad_packed_sequence(last, padding_value=-1.0)
        whole = rnn.pad_packed_sequence(middle, batch_first=True, total_length=6)[0]
        return packed.data, packed.batch_sizes, hidden, cell, state, padded, counts, whole


def packed_sequences() -> Recipe:
    lengths = [torch.tensor(each) for each in ([2, 5, 3], [3, 1, 2], [5, 5, 5])]
    inputs = list(zip(samples(3, 3, 5, 3), lengths, strict=True))
    module = for_inference(PackedSequences())
    # The lite interpreter cannot load a scripted PackedSequence, so such models are traced.
    return Recipe(str(PackedSequences.__doc__), module, torch.jit.trace(module, inputs[0]), inputs)


RECIPES = (labels, transcripts, packed_sequences)
