"""Telling a plugin's own options and methods from the host's of the same name.

A base class gains options and methods over time. A plugin that already used such a name for
something else keeps it, and the host then goes by the base class's default.
"""

import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, ClassVar

from pydantic import BaseModel
from pydantic.fields import FieldInfo


def host_option(plugin: BaseModel, base: type[BaseModel], name: str) -> Any:
    """The value of one of ``base``'s options, or its default if the plugin gave it another type."""
    if is_host_option(plugin, base, name):
        return getattr(plugin, name)
    return base.model_fields[name].default


def is_host_option(plugin: BaseModel, base: type[BaseModel], name: str) -> bool:
    """Whether one of ``base``'s options still has its type, and so its meaning, in the plugin."""
    field, original = type(plugin).model_fields.get(name), base.model_fields[name]
    return field is not None and field.rebuild_annotation() == original.rebuild_annotation()


def host_method(plugin: BaseModel, method: Callable[..., Any]) -> Callable[..., Any]:
    """The plugin's version of a base class's method, if that takes the same parameters."""
    own, original = getattr(plugin, method.__name__), MethodType(method, plugin)
    if inspect.isroutine(own) and _required(own) == _required(original):
        return own
    return original


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.default is each.empty]


def keep_own_methods(cls: type[BaseModel]) -> None:
    """Drop an inherited option whose name the class gives to a method, or as an option's alias."""
    aliases = {each.alias for each in vars(cls).values() if isinstance(each, FieldInfo)}
    inherited = {name for base in cls.__bases__ for name in getattr(base, "model_fields", ())}
    for name in inherited:
        member = inspect.getattr_static(cls, name, None)
        is_taken = hasattr(member, "__get__") or name in aliases
        if is_taken and name not in inspect.get_annotations(cls):
            cls.__annotations__ = {**inspect.get_annotations(cls), name: ClassVar[Any]}
