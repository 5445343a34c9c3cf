"""Finds a file's columns by name."""

import re
import unicodedata
from difflib import get_close_matches


class Names:
    def __init__(self, names: list[str], file: str) -> None:
        self.all, self._file = names, file
        self._alike: dict[str, list[int]] = {}
        for i, name in enumerate(names):
            self._alike.setdefault(_plain(name), []).append(i)

    def matches(self, name: str) -> list[int]:
        alike = self._alike.get(_plain(name), [])
        return [i for i in alike if self.all[i] == name] or alike

    def position(self, name: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            raise ValueError(f"{self._file}: {len(found)} columns are named {name!r}")
        if not found:
            raise ValueError(self.lacks(name))
        return found[0]

    def lacks(self, name: str) -> str:
        near = get_close_matches(name, self.all) or [x[:40] for x in self.all[:12]]
        return (
            f"{self._file} has no column {name!r}, but has {', '.join(map(repr, near))}; "
            "if those are not its names, pass sep= or header="
        )


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold())
