"""How each family is told which languages to translate between."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import langcodes

from translator._errors import TranslatorError
from translator._models.architecture import SearchSettings

# M2M100's `__de__`, mBART's `de_DE` and NLLB's `deu_Latn`.
LANGUAGE_TOKEN = re.compile(r"__([a-z-]+)__|([a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3})")
MARIAN_TOKEN = re.compile(r">>(\w+)<<")
T5_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
# In langcodes' measure, up to this is the same language and script in another region.
SAME_LANGUAGE = 9


@dataclass(frozen=True)
class Task:
    """What the user asked the model to do."""

    prefix: str | None = None
    src_lang: str | None = None
    tgt_lang: str | None = None


def language_ids(tokenizer: Any, pattern: re.Pattern[str] = LANGUAGE_TOKEN) -> dict[str, int]:
    """The model's own name for each of its languages, with the id of its token."""
    tokens = [*tokenizer.get_vocab(), *getattr(tokenizer, "lang_token_to_id", ())]
    matches = filter(None, map(pattern.fullmatch, tokens))
    return {
        match[match.lastindex or 0]: tokenizer.convert_tokens_to_ids(match[0]) for match in matches
    }


def language_distance(one: str, other: str) -> int | None:
    """How far apart two codes for one language are, or None for different languages."""
    try:
        distance = langcodes.tag_distance(one, other)
    except ValueError:
        return None
    return distance if distance <= SAME_LANGUAGE else None


def find_language(wanted: str, known: Mapping[str, int], option: str) -> str:
    """The model's own name for a language, so that `de` finds `de_DE` and `deu_Latn`."""
    exact = [name for name in known if name.lower() == wanted.lower().replace("-", "_")]
    distances = {name: language_distance(wanted, name) for name in known}
    close = {name: distance for name, distance in distances.items() if distance is not None}
    best = exact or [name for name in close if close[name] == min(close.values())]
    if len(best) == 1:
        return best[0]
    cause = "could be any of" if best else "is not one of its languages:"
    raise TranslatorError(f"{option} {wanted} {cause} {', '.join(sorted(best or known))}")


def t5_prefix(config: Any, task: Task) -> str | None:
    """The prefix that a T5's configuration lists for the two languages."""
    tasks = getattr(config, "task_specific_params", None) or {}
    listed = {pair.groups(): tasks[pair[0]] for pair in filter(None, map(T5_TASK.fullmatch, tasks))}
    for languages, settings in listed.items():
        wanted = task.src_lang or "", task.tgt_lang or ""
        if None not in map(language_distance, wanted, languages):
            prefix: str | None = settings.get("prefix")
            return prefix
    return None


def prefix_for(config: Any, tokenizer: Any, task: Task) -> str | None:
    if task.prefix is not None:
        return task.prefix
    if task.tgt_lang and (targets := language_ids(tokenizer, MARIAN_TOKEN)):
        return f">>{find_language(task.tgt_lang, targets, '--tgt-lang')}<<"
    return t5_prefix(config, task)


def choose_languages(tokenizer: Any, search: SearchSettings, task: Task) -> SearchSettings:
    """Set a multilingual tokenizer's source language, and make the search start the target's."""
    known = language_ids(tokenizer)
    if not known:
        return search
    if task.src_lang:
        tokenizer.src_lang = find_language(task.src_lang, known, "--src-lang")
    # The first mBART starts with the language. The others start with the end token, then that.
    starts_with_it = search.start_id in known.values() or (
        search.start_id not in search.end_ids
        and search.forced_first_id is None
        and tokenizer("")["input_ids"][-1] in known.values()
    )
    has_target = (search.start_id if starts_with_it else search.forced_first_id) in known.values()
    if not has_target and not (task.src_lang and task.tgt_lang):
        raise TranslatorError(
            "it translates between many languages: give --src-lang and --tgt-lang, from "
            + ", ".join(sorted(known))
        )
    if task.tgt_lang is None:
        return search
    target = known[find_language(task.tgt_lang, known, "--tgt-lang")]
    if starts_with_it:
        return replace(search, start_id=target)
    return replace(search, forced_first_id=target)
