"""Cases: model files with calls and eager PyTorch's answers. docs/testing.md describes the format."""
