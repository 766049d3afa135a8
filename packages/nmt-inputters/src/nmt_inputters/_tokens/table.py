"""A hash table that numbers tokens, probed for a whole block at once.

A token's key is its bytes, filled to a fixed width with 0xFF, which UTF-8 never holds. Keys are
compared in full, so a collision of hashes costs time and never gives a wrong number.
"""

import numpy as np

from .._arrays import Array, gather_spans
from .splitting import Tokens

MISSING = -1
_SHORT_BYTES, _LONG_BYTES = 16, 64
_MIN_SLOTS_PER_KEY = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TokenTable:
    """Gives each distinct token a number, from 0 up, in no promised order."""

    def __init__(self) -> None:
        self._short, self._long = _KeyTable(_SHORT_BYTES), _KeyTable(_LONG_BYTES)
        self._longest: dict[bytes, int] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def find(self, tokens: Tokens) -> Array:
        """Each token's number, or MISSING."""
        return self._look_up(tokens, add=False)

    def add(self, tokens: Tokens) -> Array:
        """Each token's number, after numbering the new ones."""
        return self._look_up(tokens, add=True)

    def spellings(self) -> tuple[list[str], Array]:
        """The tokens, if none holds an LF, and their numbers."""
        (short, short_numbers), (long, long_numbers) = self._short.listing(), self._long.listing()
        lines = b"".join([short, long, *(token + b"\n" for token in self._longest)])
        numbers = [short_numbers, long_numbers, np.fromiter(self._longest.values(), np.int64)]
        return lines.decode().split("\n")[:-1], np.concatenate(numbers)

    def _look_up(self, tokens: Tokens, add: bool) -> Array:
        text = tokens.text + bytes(_LONG_BYTES)
        # Nearly all tokens are short, so trying all as such is cheaper than picking those out.
        numbers = self._look_up_keys(self._short, text, tokens.starts, tokens.sizes, add)
        long = np.flatnonzero(tokens.sizes > _SHORT_BYTES)
        if len(long):
            starts, sizes = tokens.starts[long], tokens.sizes[long]
            numbers[long] = self._look_up_keys(self._long, text, starts, sizes, add)
            longest = long[sizes > _LONG_BYTES]
            for place, token in zip(longest.tolist(), tokens.spell(longest), strict=True):
                if add and token not in self._longest:
                    self._longest[token] = self._count
                    self._count += 1
                numbers[place] = self._longest.get(token, MISSING)
        return numbers

    def _look_up_keys(
        self, table: "_KeyTable", text: bytes, starts: Array, sizes: Array, add: bool
    ) -> Array:
        keys = table.keys_of(text, starts, sizes)
        numbers = table.find(keys)
        if add:
            new = np.flatnonzero(numbers == MISSING)
            new = new[sizes[new] <= table.width]
            if len(new):
                new_keys = keys.take(new, axis=0)
                self._count += table.insert(new_keys, self._count)
                numbers[new] = table.find(new_keys)
        return numbers


class _KeyTable:
    """Open addressing for keys of one width. A slot holds an entry, and entry 0 means free."""

    def __init__(self, width: int) -> None:
        self.width = width
        is_filler = np.arange(width) >= np.arange(width + 1)[:, None]
        self._fillers = np.where(is_filler, 0xFF, 0).astype(np.uint8).view(np.uint64)
        self._keys: Array = np.zeros((1, width // 8), np.uint64)
        self._numbers: Array = np.array([MISSING])
        self._used = 1
        self._slots: Array = np.zeros(_MIN_SLOTS_PER_KEY, np.int32)

    def keys_of(self, text: bytes, starts: Array, sizes: Array) -> Array:
        keys = gather_spans(text, starts, self.width).view(np.uint64)
        keys |= self._fillers.take(sizes, axis=0, mode="clip")
        return keys

    def listing(self) -> tuple[bytes, Array]:
        """A token on each line, and their numbers: nearly in order, to speed up a later sort."""
        octets = self._keys[1 : self._used].view(np.uint8)
        # Adding one turns the filler into the lowest byte.
        order = np.lexsort((octets[:, :_SHORT_BYTES] + 1).view(">u8").astype(np.uint64).T[::-1])
        ends = np.full((len(octets), 1), ord("\n"), np.uint8)
        lines = np.hstack([octets[order], ends]).tobytes().translate(None, b"\xff")
        return lines, self._numbers[1 : self._used][order]

    def find(self, keys: Array) -> Array:
        slots = self._home_slots(keys)
        entries = self._slots.take(slots).astype(np.intp)
        pending = np.flatnonzero(self._differ(entries, keys))
        step = 0
        while len(pending := pending[entries[pending] != 0]):
            step += 1
            slots[pending] = moved = (slots[pending] + step) & (len(self._slots) - 1)
            entries[pending] = found = self._slots.take(moved)
            pending = pending[self._differ(found, keys.take(pending, axis=0))]
        return self._numbers.take(entries)

    def insert(self, keys: Array, first_number: int) -> int:
        """Add keys that are not in the table, some perhaps repeated, and say how many differ."""
        if self._used + len(keys) > len(self._keys):
            self._grow(self._used + len(keys))
        first = self._used
        slots, step = self._home_slots(keys), 0
        while len(keys):
            # All keys that meet a free slot write their place into it, and one of them stays.
            claims = np.flatnonzero(self._slots[slots] == 0)
            self._slots[slots[claims]] = claims
            winners = claims[self._slots[slots[claims]] == claims]
            entries = np.arange(self._used, self._used + len(winners))
            self._slots[slots[winners]], self._keys[entries] = entries, keys[winners]
            self._used += len(winners)
            unplaced = self._differ(self._slots[slots], keys)
            step += 1
            keys, slots = keys[unplaced], (slots[unplaced] + step) & (len(self._slots) - 1)
        self._numbers[first : self._used] = np.arange(self._used - first) + first_number
        return self._used - first

    def _grow(self, needed: int) -> None:
        capacity = 1 << needed.bit_length()
        self._keys = np.pad(self._keys, [(0, capacity - len(self._keys)), (0, 0)])
        self._numbers = np.pad(self._numbers, (0, capacity - len(self._numbers)))
        self._slots = np.zeros(capacity * _MIN_SLOTS_PER_KEY, np.int32)
        # Backwards, as the last write stays: the early, frequent tokens keep their home slots.
        entries = np.arange(self._used - 1, 0, -1)
        slots, step = self._home_slots(self._keys[entries]), 0
        while len(entries):
            is_free = self._slots[slots] == 0
            self._slots[slots[is_free]] = entries[is_free]
            unplaced = self._slots[slots] != entries
            step += 1
            entries, slots = entries[unplaced], (slots[unplaced] + step) & (len(self._slots) - 1)

    def _home_slots(self, keys: Array) -> Array:
        hashes: Array = keys[:, 0] * _MULTIPLIER
        for word in range(1, keys.shape[1]):
            hashes ^= hashes >> np.uint64(32)
            hashes += keys[:, word]
            hashes *= _MULTIPLIER
        hashes >>= np.uint64(65 - len(self._slots).bit_length())
        return hashes.view(np.int64)

    def _differ(self, entries: Array, keys: Array) -> Array:
        # A key's comparisons are read as one integer: any() is slow along a short axis.
        words_differ = self._keys.take(entries, axis=0) != keys
        differ: Array = words_differ.view(f"u{keys.shape[1]}").ravel() != 0
        return differ
