"""Digests of live objects: functions and classes with the values that they read, and all else."""

import copyreg
import dis
import io
import sys
import threading
import uuid
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from s3geom.base.digests import digest
from s3geom.base.errors import explain
from s3geom.storage.imports import is_script, package_of

_WITHOUT_VALUE = (io.IOBase, type(threading.Lock()), type(threading.RLock()))


class Describer:
    """Turns objects into values that ``digest`` takes, and that are equal in every process.

    A function or class of a user's loose code, or of ``packages``, is described by its bytecode
    and by the globals and attributes that it reads. Any other is described by its name.
    """

    def __init__(self, packages: Iterable[str] = ()) -> None:
        self.modules: set[str] = set()
        """The modules that the objects came from, or that their functions import."""
        self.imported_late: dict[str, ModuleType] = {}
        """The loose modules that their functions import, and that are already loaded."""
        self._packages = set(packages)
        self._seen: dict[int, tuple[Any, str]] = {}  # holds each object, so that its id stays

    def describe(self, value: Any) -> Any:
        """An object that cannot be looked into gets a new description each time, and a warning."""
        try:
            return self._value(value)
        except Exception as error:  # whatever an object's own pickling raises
            warnings.warn(
                f"a plugin refers to something that cannot be compared ({explain(error)}), so its "
                "results are not reused. Create that inside `load` or `compute` instead.",
                stacklevel=2,
            )
            return uuid.uuid4().hex

    def _is_opened(self, module: str) -> bool:
        """Whether the code of this module is looked into."""
        self.modules.add(module)
        return package_of(module) in self._packages or is_script(module)

    def _value(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str, bytes):
            return value
        if type(value) in (list, tuple):
            return [self._value(item) for item in value]
        if type(value) in (dict, MappingProxyType):
            return [(self._value(key), self._value(item)) for key, item in value.items()]
        if isinstance(value, set | frozenset):
            return {digest(self._value(item)) for item in value}
        if isinstance(value, BaseModel):
            parts = self._value(dict(value))
            if self._is_opened(type(value).__module__):
                parts.append(self._value([type(value), value.__pydantic_private__]))
            return parts
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "an object that holds itself"
            self._seen[id(value)] = value, digest(self._object(value))
        return self._seen[id(value)][1]

    def _object(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor) and not value.is_quantized:
            numbers = value.detach().to_dense().cpu().flatten().contiguous()
            return str(value.dtype), value.shape, numbers.view(torch.uint8).numpy()
        if torch and isinstance(value, torch.nn.Module) and "parametrizations" in value._modules:
            return self._value([type(value).__bases__, vars(value)])  # torch will not pickle it
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return value
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):
            return self._value([value.co_code, value.co_consts, value.co_names, value.co_varnames])
        if isinstance(value, property):
            return self._value([value.fget, value.fset])
        if isinstance(value, _WITHOUT_VALUE):
            return type(value).__name__
        is_wrapper = hasattr(type(value), "__get__") and hasattr(value, "__wrapped__")
        if is_wrapper and not self._is_opened(type(value).__module__):  # such as staticmethod
            return self._value([type(value), value.__wrapped__, getattr(value, "__self__", None)])
        return self._as_pickled(value)

    def _as_pickled(self, value: Any) -> Any:
        """By the parts from which pickle would make it again."""
        reduce = copyreg.dispatch_table.get(type(value))
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(parts, str):
            module = getattr(value, "__module__", None) or type(value).__module__
            self.modules.add(module)
            return module, parts
        return self._value([list(part) if isinstance(part, Iterator) else part for part in parts])

    def _class(self, cls: type) -> Any:
        if not self._is_opened(cls.__module__):
            return cls.__module__, cls.__qualname__
        members = {
            name: member
            for name, member in vars(cls).items()
            if name not in ("model_config", "_abc_impl")
            and (not name.startswith("__") or isinstance(member, FunctionType))
        }
        return self._value([cls.__qualname__, cls.__bases__, members])

    def _function(self, function: FunctionType) -> Any:
        code, module = function.__code__, function.__globals__.get("__name__", "__main__")
        held = [function.__defaults__, function.__kwdefaults__]
        held += [_content(cell) for cell in function.__closure__ or ()]
        if not self._is_opened(module):
            is_made_by_a_call = "<locals>" in code.co_qualname
            return module, code.co_qualname, self._value(held) if is_made_by_a_call else None
        steps = _instructions(code)
        names = sorted({step.argval for step in steps})
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        read = {
            name: function.__globals__[name]
            for name in names
            if name in function.__globals__ and (name in loaded or "globals" in loaded)
        }
        modules = [each for each in (*held, *read.values()) if isinstance(each, ModuleType)]
        for step in steps:
            if step.opname == "IMPORT_NAME":
                modules += self._late_imports(step.argval, function, names)
        attributes = self._attributes(modules, names)
        return self._value([code, held, read, attributes, vars(function)])

    def _late_imports(
        self, name: str, function: FunctionType, names: list[str]
    ) -> list[ModuleType]:
        """The loose modules that this import may mean, and that a script may have changed."""
        if name:
            self.modules |= {name, *(f"{name}.{inner}" for inner in names if inner.isidentifier())}
        relative = f"{function.__globals__.get('__package__')}.{name}".rstrip(".")
        meant = [name, package_of(name), relative]
        found = {
            each: sys.modules[each] for each in meant if each in sys.modules and is_script(each)
        }
        self.imported_late |= found
        return list(found.values())

    def _attributes(self, modules: list[ModuleType], names: list[str]) -> list[tuple[str, Any]]:
        """What these modules, and those within them, hold under the names that a function uses."""
        found = []
        for module in modules:  # which grows on the way
            if self._is_opened(module.__name__):
                held = [(name, vars(module)[name]) for name in names if name in vars(module)]
                found += held
                inner = [each for _, each in held if isinstance(each, ModuleType)]
                modules += [each for each in inner if each not in modules]
        return found


def _content(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been given a value yet
        return None


@lru_cache(maxsize=4096)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    """Those that hold a name or a string, also in the functions and comprehensions inside."""
    found = [step for step in dis.get_instructions(code) if isinstance(step.argval, str)]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += _instructions(constant)
    return found
