"""Many examples as flat arrays, and the base of the transforms that work on those."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

from .._arrays import Array, Ragged
from .._tokens.splitting import Tokens, Whitespace, split_tokens
from .example import Transform


class ExampleBlock(NamedTuple):
    tokens: dict[str, Tokens]  # by column
    links: Ragged | None  # source and target positions, by turns
    whitespace: Whitespace

    def take(self, rows: Array, keep_spacing: bool = False) -> "ExampleBlock":
        """The given rows. `keep_spacing` is slower, and keeps each line as it was read."""
        tokens = {}
        for column, each in self.tokens.items():
            if keep_spacing and each.is_verbatim:
                lines = each.text.split(b"\n")
                text = b"\n".join([*map(lines.__getitem__, rows.tolist()), b""])
                tokens[column] = split_tokens(text, self.whitespace)
            else:
                tokens[column] = each.take_lines(rows)
        return self._replace(tokens=tokens, links=self.links and self.links.take(rows))

    @staticmethod
    def joined(parts: Sequence["ExampleBlock"]) -> "ExampleBlock":
        first = parts[0]
        tokens = {
            name: Tokens.joined([part.tokens[name] for part in parts]) for name in first.tokens
        }
        links = [part.links for part in parts if part.links]
        return first._replace(tokens=tokens, links=Ragged.joined(links) if links else None)


class BlockTransform(ABC):
    """A built-in transform. On a block, it gives what its `__call__` gives on each example."""

    _reads_spacing = False  # whether it sees a line's whitespace, and not just its words

    def _is_random(self, training: bool) -> bool:
        return False

    @abstractmethod
    def _transform_block(self, examples: ExampleBlock) -> ExampleBlock | Array:
        """The changed examples or, from a filter, whether to keep each."""


def works_on_blocks(transform: Transform, training: bool) -> TypeGuard[BlockTransform]:
    # A user's subclass may override `__call__`, so it gets one example at a time.
    return (
        isinstance(transform, BlockTransform)
        and BlockTransform in type(transform).__bases__
        and not transform._is_random(training)
    )
