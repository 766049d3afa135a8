"""Running transforms over a block, by way of one Example for each line."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random

from .._errors import OptionError
from .._tokens.splitting import Whitespace, split_words
from .._transforms.example import Example, Transform, checked_transforms, fingerprint
from .columns import ALIGN, TextBlock, features_of, side_of, token_columns, vocab_name
from .source import AnyCorpus, Source, open_corpus
from .tokenizing import TokenBlock, check_block


def read_examples(
    corpus: AnyCorpus,
    *,
    transforms: Iterable[Transform] = (),
    whitespace: Whitespace = "ascii",
    keep_empty: bool = False,
    on_skip: Callable[[int, str], object] | None = None,
) -> Iterator[Example]:
    """A corpus's checked and transformed examples, in file order.

    Those with an empty side are left out, unless `keep_empty`.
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
    pairs = check_block(block)
    if not transforms:
        return pairs
    filtered = block.filtered.copy()
    lines: dict[str, list[str]] = {column: [] for column in block.columns}
    for row, example in enumerate(_examples(pairs, training)):
        try:
            if pairs.usable[row]:
                example, filtered[row] = _apply(transforms, example, rng, training)
            for column, written in lines.items():
                written.append(_line_of(example, column))
        except Exception as error:
            place = f"{block.origins['src']}, {block.unit} {block.lines[row] + 1}"
            error.add_note(f"While transforming {place}")
            raise
    columns = {column: ("\n".join(written) + "\n").encode() for column, written in lines.items()}
    origins = {column: f"{name} (after transforms)" for column, name in block.origins.items()}
    return check_block(TextBlock(block.lines, columns, origins, filtered, block.unit))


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
    columns = pairs.block.columns
    lines = {column: columns[column].split(b"\n") for column in token_columns(columns)}
    src_features, tgt_features = features_of("src", columns), features_of("tgt", columns)
    for row, index in enumerate(pairs.block.lines.tolist()):
        words = {column: split_words(texts[row]) for column, texts in lines.items()}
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
