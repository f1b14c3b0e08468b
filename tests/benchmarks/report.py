"""Markdown tables, and the figures in their cells."""


def table(caption, *titles):
    """Start a table. Its rows follow one by one, as they are measured."""
    print(f"\n{caption}\n")
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print(f"| {' | '.join(cells)} |")


def duration(seconds):
    return f"{_rounded(seconds)} s" if seconds >= 1 else f"{_rounded(seconds * 1000)} ms"


def rate(per_second):
    return f"{per_second:,.0f}/s"


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def times(ratio):
    return f"{_rounded(ratio)}x"


def at_least(value, target, show=times):
    return f"{show(value)} (at least {show(target)}: {_verdict(value >= target)})"


def at_most(value, target, show=times):
    return f"{show(value)} (at most {show(target)}: {_verdict(value <= target)})"


def _verdict(is_met):
    return "met" if is_met else "**missed**"


def _rounded(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
