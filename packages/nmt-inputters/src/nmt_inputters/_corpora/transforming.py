"""Running transforms over a block of lines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random

import numpy as np

from .._arrays import Array
from .._errors import OptionError
from .._tokens.columns import ALIGN, features_of, side_of, vocab_name
from .._tokens.splitting import Whitespace, split_words
from .._transforms.example import Example, Transform, checked_transforms, fingerprint
from .._transforms.example_block import BlockTransform, ExampleBlock, works_on_blocks
from .source import AnyCorpus, Source, open_corpus
from .text_block import TextBlock
from .tokenizing import TokenBlock, check_block, has_both_sides


def read_examples(
    corpus: AnyCorpus,
    *,
    transforms: Iterable[Transform] = (),
    whitespace: Whitespace = "ascii",
    keep_empty: bool = False,
    on_skip: Callable[[int, str], object] | None = None,
) -> Iterator[Example]:
    """Read a corpus's checked and transformed examples, in file order.

    Args:
        corpus: A `Corpus` or a `PreparedCorpus`.
        transforms: Run after the corpus's own.
        whitespace: Where lines are split into tokens, as in `build_vocabs`.
        keep_empty: Whether to give the examples that have an empty side too.
        on_skip: Called for each example that is left out, with its zero-based line number and
            the reason, `"empty"` or `"filtered"`.

    Yields:
        An `Example` for each line.

    Raises:
        InputError: A file is missing or damaged, or the corpus's parts do not match.

    Examples:
        >>> from nmt_inputters import Corpus, read_examples
        >>> corpus = Corpus(["the cat", "a dog"], ["", "ein Hund"])
        >>> [example.tgt for example in read_examples(corpus, on_skip=print)]
        0 empty
        [['ein', 'Hund']]
    """
    for pairs in read_once(corpus, open_corpus(corpus, whitespace), transforms):
        wanted = ~pairs.block.filtered if keep_empty else pairs.usable
        examples = _examples(pairs, training=True)
        for example, keep, filtered in zip(examples, wanted, pairs.block.filtered, strict=True):
            if keep:
                yield example
            elif on_skip:
                on_skip(example.index, "filtered" if filtered else "empty")


def read_once(
    corpus: AnyCorpus, source: Source, transforms: Iterable[Transform]
) -> Iterator[TokenBlock]:
    chain, rng = corpus.transforms + checked_transforms(transforms), Random(0)
    return (check_and_transform(block, chain, rng, training=True) for block in source.blocks())


def check_and_transform(
    block: TextBlock, transforms: Sequence[Transform], rng: Random, training: bool
) -> TokenBlock:
    """Built-in transforms take the whole block, up to the first that needs single examples."""
    pairs = check_block(block)
    if not transforms:
        return pairs
    leading: list[BlockTransform] = []
    for transform in transforms:
        if not works_on_blocks(transform, training):
            break
        leading.append(transform)
    wanted = pairs.usable
    if leading:
        pairs = _transform_block(pairs, leading, training)
    if rest := transforms[len(leading) :]:
        pairs = _transform_each(pairs, wanted & ~pairs.block.filtered, rest, rng, training)
    return pairs._replace(block=pairs.block._replace(origins=_transformed(block).origins))


def _transform_block(
    pairs: TokenBlock, transforms: Sequence[BlockTransform], training: bool
) -> TokenBlock:
    examples = ExampleBlock(pairs.tokens, pairs.links, pairs.block.whitespace)
    rows, keep = np.arange(len(pairs.usable)), pairs.usable
    filtered = pairs.block.filtered.copy()
    keep_spacing = any(transform._reads_spacing for transform in transforms)
    # A row that is empty or has been dropped stays as it is from then on.
    finished: list[tuple[Array, ExampleBlock]] = []
    for transform in transforms:
        if not keep.all():
            finished.append((rows[~keep], examples.take(np.flatnonzero(~keep))))
            rows, examples = rows[keep], examples.take(np.flatnonzero(keep), keep_spacing)
        result = transform._transform_block(examples)
        keep = np.ones(len(rows), bool)
        if isinstance(result, ExampleBlock):
            examples = result
        elif training:
            keep = result
            filtered[rows[~keep]] = True
    if finished:
        numbers, parts = zip(*finished, (rows, examples), strict=True)
        examples = ExampleBlock.joined(parts).take(np.argsort(np.concatenate(numbers)))
    usable = has_both_sides(examples.tokens) & ~filtered
    block = pairs.block._replace(filtered=filtered)
    return TokenBlock(block, examples.tokens, examples.links, usable)


def _transform_each(
    pairs: TokenBlock, wanted: Array, transforms: Sequence[Transform], rng: Random, training: bool
) -> TokenBlock:
    block, filtered = pairs.block, pairs.block.filtered.copy()
    lines: dict[str, list[str]] = {column: [] for column in block.columns}
    for row, example in enumerate(_examples(pairs, training)):
        try:
            if wanted[row]:
                example, filtered[row] = _apply(transforms, example, rng, training)
            for column, written in lines.items():
                written.append(_line_of(example, column))
        except Exception as error:
            place = f"{block.origins['src']}, {block.unit} {block.lines[row] + 1}"
            error.add_note(f"While transforming {place}")
            raise
    columns = {column: ("\n".join(written) + "\n").encode() for column, written in lines.items()}
    return check_block(_transformed(block)._replace(columns=columns, filtered=filtered))


def _transformed(block: TextBlock) -> TextBlock:
    origins = {column: f"{name} (after transforms)" for column, name in block.origins.items()}
    return block._replace(origins=origins)


def _apply(
    transforms: Sequence[Transform], example: Example, rng: Random, training: bool
) -> tuple[Example, bool]:
    """The example, and whether it is dropped. At inference none is."""
    for transform in transforms:
        result = transform(example, rng)
        if isinstance(result, Example):
            example = result
        elif result is not None:
            name = fingerprint(transform)
            raise OptionError(
                f"the transform {name} must give an Example or None, not {result!r:.60}"
            )
        elif training:
            return example, True
    return example, False


def _examples(pairs: TokenBlock, training: bool) -> Iterator[Example]:
    columns, whitespace = pairs.tokens, pairs.block.whitespace
    lines = {column: tokens.as_text().split(b"\n") for column, tokens in columns.items()}
    src_features, tgt_features = features_of("src", columns), features_of("tgt", columns)
    for row, index in enumerate(pairs.block.lines.tolist()):
        words = {column: split_words(texts[row], whitespace) for column, texts in lines.items()}
        links = pairs.links.row(row).tolist() if pairs.links else []
        yield Example(
            words["src"],
            words.get("tgt"),
            {name: words[column] for name, column in src_features.items()},
            {name: words[column] for name, column in tgt_features.items()},
            list(zip(links[::2], links[1::2], strict=True)) if pairs.links else None,
            index,
            training,
        )


def _line_of(example: Example, column: str) -> str:
    if column == ALIGN:
        return " ".join(f"{source}-{target}" for source, target in example.align or ())
    side = side_of(column)
    if column == side:
        tokens = getattr(example, side)
    else:
        tokens = getattr(example, f"{side}_features").get(vocab_name(column))
    if tokens is None or isinstance(tokens, str):
        raise OptionError(f"a transform must leave {column} a list of tokens, not {tokens!r:.60}")
    return " ".join(tokens).replace("\n", " ")
