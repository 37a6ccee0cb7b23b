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
    return f"{count:,} {noun}{'s' * (count != 1)}"


def p_value(p: float) -> str:
    """``p = 0.043``, ``p < 0.001``."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def span(values: Iterable[float], spec: str) -> str:
    """``0.81 to 0.93``, or one figure if both ends read the same."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(end, spec) for end in (ordered[0], ordered[-1])))
