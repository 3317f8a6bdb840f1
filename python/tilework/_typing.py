"""Type aliases that the operators share."""

from typing import Any, TypeAlias

# An array of any supported framework, none of which may be imported here, or a list or a scalar.
Array: TypeAlias = Any
