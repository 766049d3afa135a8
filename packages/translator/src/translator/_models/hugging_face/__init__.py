"""Hugging Face's translation models, converted to our Transformer and standard tokenizers."""
