"""PyTorch's own operator and module samples, exported as cases and run by Preheat."""
