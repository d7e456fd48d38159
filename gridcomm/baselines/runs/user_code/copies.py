"""A run's copy of the user's modules, which plays even after the originals were edited."""

import builtins
import dataclasses
import hashlib
import importlib
import importlib.abc
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from gridcomm.baselines.runs.user_code.sources import IMPORTED_COPIES, Code, Source
from gridcomm.engine.tasks import TASKS, register_task

CODE_FOLDER = "code"
IMPORTED_FOLDERS: list[Path] = []
"""The copies that this process has imported. A new run of their recipe copies from them."""

_PRIVATE_PACKAGE = re.compile(r"^_run_[0-9a-f]{12}\.")


def public_name(name: str) -> str:
    """A module's name, or a reference to its attribute, without a copy's private package."""
    return _PRIVATE_PACKAGE.sub("", name)


class CodeCopy(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The modules are imported inside a private package, so several versions can play together."""

    def __init__(self, code: Code, run: Path) -> None:
        self.code = code
        self.sources = {source.module: source for source in code if not source.is_installed()}
        checksums = sorted((source.file, source.sha256) for source in self.sources.values())
        version = hashlib.sha256(repr(checksums).encode()).hexdigest()[:12]
        self.folder, self.package = run.absolute() / CODE_FOLDER / version, f"_run_{version}"

    def path_of(self, source: Source) -> Path:
        return self.folder / source.file

    def is_complete(self) -> bool:
        sources = self.sources.values()
        return bool(sources) and all(source.matches(self.path_of(source)) for source in sources)

    def is_imported(self) -> bool:
        return self.package in IMPORTED_COPIES

    def private_name(self, name: str) -> str:
        """Of a module, or a reference "module:name". One that was not copied keeps its name."""
        top = re.split(r"[.:]", name)[0]
        is_copied = any(module.partition(".")[0] == top for module in self.sources)
        return f"{self.package}.{name}" if is_copied else name

    def import_all(self) -> None:
        """Run the modules. A task that this process has registered already stays as it is."""
        if self.is_imported():
            return
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        registered = dict(TASKS)
        try:
            for source in self.sources.values():
                if not source.lazy:
                    importlib.import_module(self.private_name(source.module))
        finally:
            for task in registered.values():
                register_task(task)
        for task in [task for task in TASKS.values() if task.id not in registered]:
            hooks = {
                name: self.private_name(hook) if isinstance(hook, str) else hook
                for name, hook in task.hooks.items()
            }
            register_task(dataclasses.replace(task, hooks=hooks))
        cloudpickle.register_pickle_by_value(sys.modules[self.package])
        IMPORTED_COPIES[self.package] = self.code
        IMPORTED_FOLDERS.append(self.folder)

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != self.package:
            return None
        if name in self.sources:
            return ModuleSpec(fullname, self, is_package="__init__." in self.sources[name].file)
        is_folder = not name or any(module.startswith(f"{name}.") for module in self.sources)
        return ModuleSpec(fullname, self, is_package=True) if is_folder else None

    def exec_module(self, module: ModuleType) -> None:
        if source := self.sources.get(public_name(module.__name__)):
            path, original = self.path_of(source), Path(source.folder, source.file)
            # A module finds its data files through `__file__`, and they were not copied.
            module.__file__ = str(original if original.parent.is_dir() else path)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(path.read_bytes(), path, "exec"), vars(module))

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The `import` statement of a copied module, which takes its siblings from the copy."""
        if level or self.private_name(name) == name:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(self.private_name(name), globals, locals, fromlist)
        return module if fromlist else sys.modules[self.private_name(name.partition(".")[0])]
