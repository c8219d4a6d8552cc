"""Keeps the own modules of plug-ins and models apart, since several may have one name."""

import os
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import ClassVar

from dxrun.worker.own_modules import is_own, place_of


def _package(name: str) -> str:
    return name.partition(".")[0]


class Scope:
    """The user's modules and folders that an import sees. Installed packages are in all scopes."""

    current: ClassVar["Scope"]
    _by_place: ClassVar[dict[str, "Scope"]] = {}
    _shared_path: ClassVar[list[str]] = []
    # The names in sys.modules, kept since a scan at each change of scope would outlast a call.
    _seen: ClassVar[set[str]] = set()
    _by_package: ClassVar[dict[str, set[str]]] = {}

    def __init__(self, folder: str = "") -> None:
        self.folder = folder
        self.path = [folder] if folder else []
        self.path += Scope._shared_path
        self.packages: set[str] = set()  # the outermost names that are its own
        self.modules: dict[str, ModuleType] = {}
        self.hidden: dict[str, ModuleType] = {}  # installed ones that have one of those names

    @classmethod
    def of(cls, place: str, folder: str = "") -> "Scope":
        """The files of source in a folder share one, and each pickle has its own."""
        if place not in cls._by_place:
            cls._by_place[place] = cls(folder)
        return cls._by_place[place]

    @classmethod
    def start(cls) -> "Scope":
        cls._shared_path = sys.path.copy()
        cls._note_imports()
        cls.current = cls()
        return cls.current

    @classmethod
    def _note_imports(cls) -> set[str]:
        """Gives the names that are new."""
        if len(sys.modules) == len(cls._seen):
            return set()
        names = set(sys.modules)
        new, cls._seen = names - cls._seen, names
        for name in new:
            cls._by_package.setdefault(_package(name), set()).add(name)
        return new

    @classmethod
    def _swap(cls, packages: set[str], modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Puts `modules` in the place of those in these packages, and gives the latter."""
        names = (name for package in packages for name in cls._by_package.get(package, ()))
        taken = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(modules)
        cls._seen.difference_update(taken)
        cls._seen.update(modules)
        return taken

    def claim(self, names: Iterable[str]) -> None:
        """For the current scope, whatever module has had such a name so far."""
        self._adopt()
        packages = set(map(_package, names)) - self.packages
        self.hidden |= self._swap(packages, {})
        self.packages |= packages

    def _adopt(self) -> None:
        """Sorts the modules and folders that are new into its own and the shared."""
        for name in self._note_imports():
            place = "" if "." in name else place_of(sys.modules[name])
            folder = os.path.dirname(place.removesuffix("/__init__.py"))
            if os.path.isabs(place) and (folder == self.folder or is_own(name, place)):
                self.packages.add(name)
        if sys.path != self.path:
            added = (one for one in sys.path if one not in self.path)
            Scope._shared_path += [
                one for one in added if not is_own("any", os.path.abspath(f"{one}/any.py"))
            ]
            self.path = sys.path.copy()

    def enter(self) -> None:
        last = Scope.current
        if last is self:
            return
        last._adopt()
        last.modules = self._swap(last.packages, last.hidden)
        self.hidden = self._swap(self.packages, self.modules)
        self.path += [one for one in Scope._shared_path if one not in self.path]
        sys.path[:] = self.path
        Scope.current = self
