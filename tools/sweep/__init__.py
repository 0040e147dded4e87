"""Times every operator family against eager PyTorch."""
