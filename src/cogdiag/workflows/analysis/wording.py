"""Lists, counts and p-values inside a sentence."""

from collections.abc import Iterable


def joined(names: Iterable[object], most: int = 8, word: str = "and") -> str:
    """``a, b and c``; of many, the first few and how many more."""
    parts = [str(name) for name in names]
    if len(parts) > most + 1:
        parts[most:] = [f"{len(parts) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(count: int, noun: str) -> str:
    """``1 item``, ``2 items``."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def p_value(p: float) -> str:
    """``p = 0.043``, ``p < 0.001``."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def percent(share: float) -> str:
    """``42%``; an estimate that merely rounds to all is ``over 99%``."""
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def span(shares: Iterable[float]) -> str:
    """``81% to 93%``, or one figure if both ends read the same."""
    ordered = sorted(shares)
    return " to ".join(dict.fromkeys(map(percent, (ordered[0], ordered[-1]))))
