"""Compares the library in tasks/ with tokenizers, transformers, llama.cpp and OpenCV."""
