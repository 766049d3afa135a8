"""One Transformer for every family, and the ways to get its weights and tokenizers."""
