"""Trains a small CNN to read 8x8 digits, and writes model.pte and seven.npy beside this file.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998, CC BY 4.0). seven.npy is one of them, scaled to [0, 1] and not trained on.
"""

from pathlib import Path

import numpy as np
import torch
from executorch.exir import to_edge_transform_and_lower
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
TRAINING_IMAGES = 1500


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    """A model from images of shape [N, 1, 8, 8] to the probabilities of the ten digits."""
    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(12):
        for batch in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model.append(nn.Softmax(dim=1))


def export(model: nn.Module, example: torch.Tensor, path: Path) -> None:
    exported = torch.export.export(model.eval(), (example,))
    program = to_edge_transform_and_lower(exported).to_executorch()
    path.write_bytes(program.buffer)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.data / 16, dtype=torch.float32).reshape(-1, 1, 8, 8)
    labels = torch.tensor(digits.target)
    model = train(images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES]).eval()

    unseen, answers = images[TRAINING_IMAGES:], labels[TRAINING_IMAGES:]
    seven = unseen[answers == 7][:1].clone()
    export(model, seven, HERE / "model.pte")
    np.save(HERE / "seven.npy", seven.numpy())
    with torch.no_grad():
        print(f"accuracy on unseen images: {(model(unseen).argmax(1) == answers).float().mean():.1%}")
        print(f"seven.npy: {model(seven)[0].tolist()}")


if __name__ == "__main__":
    main()
