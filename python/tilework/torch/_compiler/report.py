"""What runs where, for `explain`."""

import contextvars
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

REPORTS: contextvars.ContextVar[list["Report"] | None] = contextvars.ContextVar(
    "reports", default=None
)


@dataclass(eq=False)
class Report:
    """Of one captured graph. `reason` is why all of it stays on PyTorch."""

    sessions: list[Counter[str]] = field(default_factory=list)
    left: Counter[tuple[str, str]] = field(default_factory=Counter)  # by operator and reason
    reason: str = ""

    def note_run(self) -> None:
        reports = REPORTS.get()
        if reports is not None and self not in reports:
            reports.append(self)

    def lines(self) -> Iterator[str]:
        for number, operators in enumerate(self.sessions, 1):
            listed = ", ".join(_counted(*each) for each in operators.most_common())
            yield f"On Tilework, session {number}: {listed}"
        for (name, reason), count in self.left.most_common():
            yield f"On PyTorch: {_counted(name, count)}, because {reason}"
        if not self.sessions and not self.left:
            yield f"On PyTorch: all of it, because {self.reason or 'it has no layer'}"


def _counted(name: str, count: int) -> str:
    return name if count == 1 else f"{name} x{count}"
