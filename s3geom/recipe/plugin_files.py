"""Running a recipe's plugin files anew, with the modules beside them, so that edits count."""

import sys
from contextlib import suppress
from importlib import invalidate_caches, util
from pathlib import Path
from types import ModuleType

from s3geom.base.digests import digest
from s3geom.base.errors import InputError
from s3geom.storage.code_digests import prepare_import
from s3geom.storage.imports import imported

_added: dict[str, set[str]] = {}  # the folders put on sys.path, with the modules found in each


def forget_other_folders(files: list[Path]) -> None:
    """An earlier recipe's modules must not stand in for this one's of the same name."""
    for folder in _added.keys() - {str(file.parent) for file in files}:
        with suppress(ValueError):
            sys.path.remove(folder)
        for name in _added.pop(folder):
            sys.modules.pop(name, None)


def execute(file: Path) -> tuple[ModuleType, list[str]]:
    """The file as a new module, and the names of it and of the neighbours that it imports."""
    name = f"s3geom_local_{digest(file)[:12]}"
    folder = file.parent
    prepare_import(file)
    code = compile(file.read_bytes(), file, "exec")
    spec = util.spec_from_file_location(name, file)
    if spec is None:
        raise InputError("a plugin file must end in .py")
    module = util.module_from_spec(spec)
    sys.modules[name] = module
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _added.setdefault(str(folder), set())
    invalidate_caches()
    neighbours = []
    for other, path in imported([name], [name])[0].items():
        beside = folder / f"{other}.py"
        if beside.is_file() and beside.resolve() not in (path.resolve(), file):
            raise InputError(f"{beside} is hidden by {path}. Rename one of them.")
        in_package = path.resolve().is_relative_to(folder / other.partition(".")[0])
        if other == name or in_package or path.resolve() == beside.resolve():
            neighbours.append(other)
            sys.modules.pop(other, None)
            if other != name:
                prepare_import(path)
    _added.get(str(folder), set()).update(neighbours)
    sys.modules[name] = module
    exec(code, vars(module))
    return module, neighbours
