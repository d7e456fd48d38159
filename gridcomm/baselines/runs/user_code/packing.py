"""A recipe on its way to a worker, with the user's code, which the worker may not have."""

import dataclasses
import functools
import pickle
import sys
import tempfile
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, Self

import cloudpickle

from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.baselines.runs.recipes import parse_recipe
from gridcomm.baselines.runs.user_code import loading
from gridcomm.baselines.runs.user_code.sources import RECEIVED, Source, import_sources, loaded_file
from gridcomm.common import files
from gridcomm.engine.tasks import BUILT_IN, find_task, register_task

_unpacking = threading.Lock()


class PackedRecipe(NamedTuple):
    recipe: dict[str, Any]
    sources: dict[Source, bytes]
    objects: bytes
    """The task, and any agent from the caller's script or notebook. They are pickled separately,
    since they can be unpickled only once the sources are imported."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        table, task = loading.recipe_table(recipe), find_task(recipe.task)
        if task.id not in BUILT_IN:  # a worker cannot resolve "__main__:name" or "file.py:name"
            task = dataclasses.replace(task, hooks={name: task.hook(name) for name in task.hooks})
        module, _, name = str(loading.kind_of(table)).partition(".")[0].partition(":")
        from_main = {name: getattr(sys.modules[module], name)} if module == "__main__" else {}
        code = [source for source in loading.code_of(recipe) if not source.is_installed()]
        sources = {each: loading.trained_file(each, Path()).read_bytes() for each in code}
        return cls(table, sources, cloudpickle.dumps((task, from_main)))

    def unpack(self) -> Recipe:
        """On the worker: import the modules, register the task, and parse the recipe."""
        with _unpacking:
            if not all(map(_is_imported, self.sources)):
                self._import_sources()
            task, from_main = pickle.loads(self.objects)
            register_task(task)
            vars(sys.modules["__main__"]).update(from_main)
        return parse_recipe(self.recipe, "the sweep")

    def _import_sources(self) -> None:
        if not (paths := _local_files(self.sources)):
            folder = Path(tempfile.mkdtemp(dir=_scratch().name))
            paths = {source: folder / source.file for source in self.sources}
            files.write_all({paths[source]: text for source, text in self.sources.items()})
        for source in self.sources:
            sys.modules.pop(source.module, None)  # a cluster's worker may hold an older version
        import_sources(paths)
        RECEIVED.update({source.module: source for source in self.sources})


def _local_files(sources: Collection[Source]) -> dict[Source, Path] | None:
    """This machine's own files are preferred to copies, since their data files lie beside them."""
    for folder in (None, *sys.path):
        paths = {each: Path(folder or each.folder, each.file).absolute() for each in sources}
        if all(source.matches(path) for source, path in paths.items()):
            return paths
    return None


def _is_imported(source: Source) -> bool:
    if source.module in RECEIVED:
        return RECEIVED[source.module].sha256 == source.sha256
    file = loaded_file(source.module)
    return bool(file and source.matches(file))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="gridcomm-code-")
