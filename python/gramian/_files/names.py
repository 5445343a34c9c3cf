"""Finds a file's columns by name."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import lru_cache

from .blocks import ENCODING_ADVICE


class Names:
    def __init__(
        self, header: list[str], file: str, asides: Collection[int], commented: bool = False
    ) -> None:
        """`asides` are the columns that are no data, such as row numbers. They can be named.

        A `commented` header may be a mere comment, so `column1` is a name too. Or its mark may be
        part of the first name, as in `# rooms`.
        """
        self.all = [name or f"column{i + 1}" for i, name in enumerate(header)]
        self.of_data = [name for i, name in enumerate(self.all) if i not in asides]
        self._file = file
        self.advice = "if those are not its names, pass sep= or header="
        self._aliases: dict[str, int] = {}
        if commented:
            self._aliases = {f"column{i + 1}": i for i in range(len(header))}
            self._aliases[f"# {self.all[0]}"] = 0
        self._alike: dict[str, list[int]] = {}
        for i, name in enumerate(self.all):
            self._alike.setdefault(_plain(name), []).append(i)

    def matches(self, name: str) -> list[int]:
        alike = self._alike.get(_plain(name), [])
        aliased = [self._aliases[name]] if name in self._aliases else []
        return [i for i in alike if self.all[i] == name] or alike or aliased

    def position(self, name: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            raise ValueError(f"{self._file}: {len(found)} columns are named {name!r}")
        if not found:
            raise ValueError(self.lacks(name))
        if _is_undecoded(name):
            raise ValueError(f"{self._file}: the name {name!r} is not UTF-8; {ENCODING_ADVICE}")
        return found[0]

    def check_distinct(self, names: Sequence[str]) -> None:
        """One column can't stand for both `t` and `T`."""
        taken: dict[int, str] = {}
        for name in names:
            index = self.position(name)
            if (other := taken.setdefault(index, name)) != name:
                raise ValueError(self.lacks(other if self.all[index] == name else name))

    def lacks(self, name: str) -> str:
        near = get_close_matches(name, self.all) or [x[:40] for x in self.all[:12]]
        advice = self.advice
        if any(map(_is_undecoded, self.all)):
            advice = f"its names are not UTF-8, so {ENCODING_ADVICE}"
        return (
            f"{self._file} has no column {name!r}, but has {', '.join(map(repr, near))}; {advice}"
        )


@lru_cache(maxsize=1 << 12)  # The files of a glob repeat their names.
def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold())


def _is_undecoded(name: str) -> bool:
    return re.search("[\udc80-\udcff]", name) is not None
