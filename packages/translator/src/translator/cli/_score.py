"""`translator score`."""

import json
from pathlib import Path
from typing import Annotated

from nmt_inputters import read_lines
from translator._errors import TranslatorError
from translator._runtime.translator import BATCH_SIZE, Translator
from translator.cli import _options
from translator.cli._options import Device, LineWarnings, line_progress, option
from translator.cli._translate import LINES_AT_ONCE


def score(
    model: _options.ModelFile,
    src: Annotated[Path, option("Source text, a sentence a line.")],
    tgt: Annotated[Path, option("Its reference translations, line by line.")],
    beams: _options.Beams = None,
    batch_size: _options.BatchSize = BATCH_SIZE,
    max_length: _options.MaxLength = None,
    split_sentences: _options.Split = True,
    threads: _options.Threads = None,
    device: _options.OnDevice = Device.cpu,
    as_json: _options.Json = False,
) -> None:
    """Translate a text, and give sacrebleu's BLEU and chrF against its references.

    Example: translator score en-de.onnx --src test.en --tgt test.de
    """
    from translator._text import scores

    sources, references = list(read_lines(src)), list(read_lines(tgt))
    if len(sources) != len(references):
        raise TranslatorError(f"{src} has {len(sources):,} lines, and {tgt} {len(references):,}")
    if not any(map(str.strip, references)):
        raise TranslatorError(f"{tgt}: it has no text to score against")
    translator = Translator(model, threads, device=device.value)
    outputs, warnings = list[str](), LineWarnings(str(src))
    with line_progress(shown=True) as bar:
        task = bar.add_task("Translating", total=len(sources))
        for start in range(0, len(sources), LINES_AT_ONCE):
            with warnings.after(start):
                outputs += translator.translate(
                    sources[start : start + LINES_AT_ONCE],
                    beams=beams,
                    batch_size=batch_size,
                    max_length=max_length,
                    split_sentences=split_sentences,
                )
            bar.update(task, completed=len(outputs))
    warnings.finish()
    result = scores.score(outputs, references)
    if as_json:
        print(json.dumps({**result, "lines": len(sources)}))
    else:
        print(f"BLEU {result['bleu']:6.2f}  {result['bleu_signature']}")
        print(f"chrF {result['chrf']:6.2f}  {result['chrf_signature']}")
