"""Finding the columns, keys or languages that the user named."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence

from ..._errors import InputError

_MAX_REMEMBERED = 10_000
_MAX_LISTED = 30


def normalize_name(name: str) -> str:
    """Letter case and surrounding space do not matter in a name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_columns(wanted: str, names: Sequence[str]) -> list[int]:
    """The positions that match. `en` also matches Hugging Face's nested `translation.en`."""
    choices = (normalize_name(wanted), f"translation.{normalize_name(wanted)}")
    return [place for place, name in enumerate(names) if normalize_name(name) in choices]


def match_languages(wanted: str, tags: Sequence[str]) -> list[int]:
    """The position of this very tag, or else those of its variants: `en` matches `EN-US`."""
    wanted, *tags = (normalize_name(tag).replace("_", "-") for tag in (wanted, *tags))
    variants = [tag for tag in dict.fromkeys(tags) if tag.startswith(f"{wanted}-")]
    return [tags.index(tag) for tag in ([wanted] if wanted in tags else variants)]


class NameFinder:
    """Looks for the wanted names in each record, and remembers which names the file has."""

    def __init__(
        self,
        file: str,
        wanted: Sequence[str],
        kind: str,
        match: Callable[[str, Sequence[str]], list[int]] = match_columns,
    ) -> None:
        self._file, self._wanted, self._kind, self._match = file, wanted, kind, match
        self._cache: dict[tuple[str, ...], list[int]] = {}
        self._seen: dict[str, None] = {}
        # For each wanted name, the file's names that it has matched.
        self.matched: dict[str, dict[str, None]] = {name: {} for name in wanted}

    def find(self, names: tuple[str, ...], line: int | None = None) -> list[int]:
        """The position of each wanted name among a record's names, or -1 if it is absent."""
        if (places := self._cache.get(names)) is not None:
            return places
        if len(self._cache) >= _MAX_REMEMBERED:
            self._cache.clear()
        if len(self._seen) < _MAX_REMEMBERED:
            self._seen.update(dict.fromkeys(names))
        places = [self._find_one(wanted, names, line) for wanted in self._wanted]
        if places.count(max(places)) > 1 and max(places) >= 0:
            cause = f"both sides are the {self._kind} {names[max(places)]!r}; {self._has()}"
            raise InputError.at(self._file, line, cause)
        self._cache[names] = places
        return places

    def require_all(self, hint: str = "") -> None:
        """Raise an error if a wanted name has been in no record."""
        if missing := [name for name, matched in self.matched.items() if not matched]:
            cause = f"there is no {self._kind} {' or '.join(map(repr, missing))}; {self._has()}"
            raise InputError.at(self._file, None, cause + hint)

    def _find_one(self, wanted: str, names: Sequence[str], line: int | None) -> int:
        places = self._match(wanted, names)
        if len(places) > 1:
            choices = listed(names[place] for place in places)
            cause = f"the {self._kind} {wanted!r} is ambiguous: it matches {choices}; {self._has()}"
            raise InputError.at(self._file, line, cause)
        self.matched[wanted].update({names[place]: None for place in places})
        return places[0] if places else -1

    def _has(self) -> str:
        return f"the file has {listed(filter(None, self._seen)) or 'none'}"


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    more = f" and {len(shown) - _MAX_LISTED} more" if len(shown) > _MAX_LISTED else ""
    return ", ".join(shown[:_MAX_LISTED]) + more
