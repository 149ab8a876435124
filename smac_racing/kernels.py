"""Numba compilation, cached on disk even where the package is installed read-only."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

F = TypeVar("F", bound=Callable[..., Any])


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Compile on first call, without the GIL. Use it bare, or with options of `numba.njit`.

    Numba keeps the code in NUMBA_CACHE_DIR, beside the source, or in the user's cache folder.
    """

    def compiled(source: F) -> F:
        settings = {"nogil": True, **options}
        try:
            return cast("F", numba.njit(cache=True, **settings)(source))
        except RuntimeError:
            # None of the three is writable. A shared temporary folder is no place for code.
            return cast("F", numba.njit(**settings)(source))

    return compiled if function is None else compiled(function)
