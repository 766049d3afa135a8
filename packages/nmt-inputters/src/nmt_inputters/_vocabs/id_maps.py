"""Vocabularies that map tokens to ids: Marian's YAML and Hugging Face's vocab.json."""

from collections.abc import Sequence

from .._errors import InputError

_MAX_UNUSED_IDS = 1 << 16


def tokens_by_id(pairs: Sequence[tuple[str, int]], name: str, least_size: int = 0) -> list[str]:
    """The tokens in the order of their ids. An id that no token has gets a filler."""
    tokens: dict[int, str] = {}
    for token, number in pairs:
        if not 0 <= number < len(pairs) + _MAX_UNUSED_IDS:
            cause = f"{number} cannot be the id of {token[:60]!r} among {len(pairs)} tokens"
            raise InputError.at(name, None, cause)
        if tokens.setdefault(number, token) != token:
            cause = (
                f"{tokens[number][:60]!r} and {token[:60]!r} both have the number {number}, so the "
                "numbers are not ids"
            )
            raise InputError.at(name, None, cause)
    size = max(least_size, max(tokens) + 1)
    return [tokens.get(number, f"<unused_id_{number}>") for number in range(size)]
