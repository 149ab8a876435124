"""Digests of a Python target's code, by which a job notices that it has been rewritten."""

from __future__ import annotations

import dis
import hashlib
import inspect
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from smac_racing.runs import digest

MOST_FUNCTIONS = 500

_ASSIGNMENTS = "STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"
_LIBRARIES = (sysconfig.get_path("stdlib"), "<frozen")


def code_digest(target: Any) -> str:
    """Of a function's or a class's source, or else its name, and of a partial's arguments."""
    code = target.func if isinstance(target, partial) else target
    code = code if inspect.isroutine(code) else type(code)
    try:
        text = inspect.getsource(code)
    except (OSError, TypeError):
        text = code.__qualname__
    if isinstance(target, partial):
        text += repr([*map(_constant, target.args)])
        text += repr(sorted((name, _constant(value)) for name, value in target.keywords.items()))
    return hashlib.sha256(text.encode()).hexdigest()


def _constant(value: Any) -> str:
    """The text of other objects may hold an address, or state that calls change."""
    if isinstance(value, tuple):
        return repr([*map(_constant, value)])
    return repr(value) if isinstance(value, str | Number | Path) else type(value).__name__


def function_digests(target: Any) -> dict[str, str]:
    """Of the user's functions that the target can reach by name, and of the constants they read."""
    digests: dict[str, str] = {}
    reached, seen, functions = [target], set(), list[FunctionType]()
    for each in reached:
        if id(each) not in seen and len(functions) < MOST_FUNCTIONS:
            seen.add(id(each))
            if isinstance(each, FunctionType) and _is_users(each.__code__.co_filename):
                functions.append(each)
                label = f"the function {each.__qualname__}"
                digests[label] = digest((digests.get(label, "") + _text(each)).encode())
            reached += _parts(each)
    variables = {} if inspect.isroutine(target) else dict(getattr(target, "__dict__", {}))
    for function in functions:
        variables |= _variables(function)
    changing = {name for function in functions for name in _assigned(function)}
    constants = (name for name in variables.keys() - changing if _looks_typed(variables[name]))
    return digests | {f"the variable {name}": _constant(variables[name]) for name in constants}


def _variables(function: FunctionType) -> dict[str, Any]:
    """The globals that it names, and its closure."""
    names = (name for code in _codes(function.__code__) for name in code.co_names)
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet bound
            found[name] = cell.cell_contents
    return found


def _assigned(function: FunctionType) -> set[str]:
    if function.__name__ in ("__init__", "__post_init__"):
        return set()
    steps = (step for code in _codes(function.__code__) for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname in _ASSIGNMENTS}


def _looks_typed(value: Any) -> bool:
    """A short number or word is a setting. A time, a path or a flag may change by itself."""
    if isinstance(value, tuple):
        return all(map(_looks_typed, value))
    if isinstance(value, str):
        return value.isidentifier()
    return type(value) in (int, float) and abs(value) < 1e9 and float(f"{value:.6g}") == value


def _parts(value: Any) -> list[Any]:
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, FunctionType):
        parts = [getattr(value, "__wrapped__", None)]
        if _is_users(value.__code__.co_filename):
            parts += _variables(value).values()
            names = [name for code in _codes(value.__code__) for name in code.co_names]
            modules = [part for part in parts if isinstance(part, ModuleType)]
            parts += [vars(module).get(name) for module in modules for name in names]
        return parts
    if inspect.ismethod(value) or isinstance(value, staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, type):
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        own = _is_users(file) if file else value.__module__ == "__main__"
        return [*vars(value).values(), *value.__bases__] if own else []
    # Numba's and functools' wrappers keep the function in their own attributes.
    return [type(value), inspect.getattr_static(value, "__wrapped__", None)]


def _is_users(file: str) -> bool:
    ours = file.startswith(str(Path(__file__).parents[2]) + "/")
    return not (ours or file.startswith(_LIBRARIES) or "-packages/" in file)


def _codes(code: CodeType) -> list[CodeType]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [code, *(nested for each in inner for nested in _codes(each))]


def _text(function: FunctionType) -> str:
    """Source is preferred, since bytecode changes with Python's version."""
    with suppress(OSError, TypeError):
        return inspect.getsource(function.__code__)
    codes = _codes(function.__code__)
    parts = [(code.co_code, code.co_names, _constant(code.co_consts)) for code in codes]
    return repr([parts, _constant(function.__defaults__)])
