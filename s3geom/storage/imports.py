"""Which source files and libraries a module depends on, found without running any of them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path

from s3geom.base.digests import digest
from s3geom.base.tracebacks import is_installed, plugin_packages


def package_of(module: str) -> str:
    """The top-level package in a dotted name."""
    return module.partition(".")[0]


def is_within(module: str, parents: Iterable[str]) -> bool:
    """Whether ``module`` is one of ``parents``, or lies inside one."""
    return f"{module}.".startswith(tuple(f"{parent}." for parent in parents))


def imported(
    modules: Iterable[str], packages: Iterable[str], skipped: Iterable[str] = ()
) -> tuple[dict[str, Path], set[str]]:
    """The files of these modules and of all that they import, late too, and the libraries.

    Imports are followed within ``packages`` and into code that pip did not copy, but never into
    what is ``skipped``. Any other package counts as a library.
    """
    packages, skipped = set(packages), list(skipped)
    ignored = {"s3geom", *sys.stdlib_module_names} - packages
    files: dict[str, Path] = {}
    libraries: set[str] = set()
    pending = list(modules)
    seen = {"s3geom"}  # which holds only the list of public names
    while pending:
        module = pending.pop()
        package = package_of(module)
        if module in seen or package in ignored or is_within(module, skipped):
            continue
        seen.add(module)
        if package in libraries or (package not in packages and is_library(package)):
            libraries.add(package)
            continue
        path = source_file(module)
        if path:
            files[module] = path
            parent = module if path.name == "__init__.py" else module.rpartition(".")[0]
            pending += _imports(path.read_bytes(), parent)
    return files, libraries


def is_library(package: str) -> bool:
    """Whether pip copied this package, or it is Python's own, or it is nowhere to be found."""
    root = _locate(package)
    if root is None or package in sys.stdlib_module_names:
        return True
    return is_installed(root)


def is_script(module: str) -> bool:
    """Whether this is a user's loose code: no library, and no package of installed plugins."""
    package = package_of(module)
    if package in {"s3geom", *sys.stdlib_module_names, *plugin_packages()}:
        return False
    return package == "__main__" or _locate(package) is None or not is_library(package)


def source_file(module: str) -> Path | None:
    """The file that holds a module's Python source, if there is one."""
    package, *inner = module.split(".")
    root = _locate(package)
    if root is None:
        return None
    return next((path for path in _candidates(root, *inner) if path.is_file()), None)


@cache
def _candidates(root: Path, *inner: str) -> tuple[Path, Path]:
    """Where a module's source may be. Making paths takes longer than looking for the files."""
    place = root.joinpath(*inner)
    return place / "__init__.py", place.with_suffix(".py")


def _locate(package: str) -> Path | None:
    """A top-level module's file, or a package's folder."""
    file = getattr(sys.modules.get(package), "__file__", None)
    if file:
        return _root_of(file)
    with suppress(ImportError, ValueError):
        spec = util.find_spec(package)
        if spec:
            place = next(iter(spec.submodule_search_locations or ()), spec.origin)
            return Path(place) if place else None
    return None


@cache
def _root_of(file: str) -> Path:
    path = Path(file)
    return path.parent if path.name == "__init__.py" else path


@cache
def _imports(source: bytes, parent: str) -> list[str]:
    return list(_imports_under(ast.parse(source), parent))


def _imports_under(node: ast.AST, parent: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        with suppress(ImportError):
            module = util.resolve_name("." * node.level + (node.module or ""), parent)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        for child in node.orelse:
            yield from _imports_under(child, parent)
    else:
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            for inner in getattr(node, block, ()):
                yield from _imports_under(inner, parent)


def library_version(package: str) -> str | None:
    """Its version, or what stands for that where its distribution has another name.

    None if it is not installed.
    """
    release = _release(package)
    if release or _locate(package) is None:
        return release
    files = [source_file(package + end) for end in ("", ".version", "._version")]
    return digest([file.read_bytes() for file in files if file])


@cache
def _release(package: str) -> str | None:
    """Without the build, such as +cpu, so that a CPU node and a GPU node share a cache."""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package).partition("+")[0]
    return None
