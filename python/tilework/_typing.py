"""Type aliases that the operators share."""

from typing import Any, Literal, TypeAlias

# An array of any supported framework, none of which may be imported here, or a list or a scalar.
Array: TypeAlias = Any

# A name, ("leaky_relu", slope), or the bounds of a clip. The library has the list of names.
Activation: TypeAlias = (
    str | tuple[Literal["leaky_relu"], float] | tuple[float | None, float | None] | None
)
