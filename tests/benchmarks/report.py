"""Markdown tables, and the figures in their cells."""

shows_targets = False  # set by --targets; the docs take the figures without them


def table(caption, *titles):
    """Start a table. Its rows follow one by one, as they are measured."""
    print(f"\n{caption}\n")
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print(f"| {' | '.join(cells)} |")


def duration(seconds):
    return f"{_rounded(seconds)} s" if seconds >= 1 else f"{_rounded(seconds * 1000)} ms"


def rate(per_second):
    return f"{per_second:,.0f}/s"


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def times(ratio):
    return f"{ratio:.2f}x" if ratio < 2 else f"{_rounded(ratio)}x"


def percent(share):
    return f"{share:.0%}"


def at_least(value, target, show=times):
    return _judged(value, "at least", target, show, target is None or value >= target)


def at_most(value, target, show=times):
    return _judged(value, "at most", target, show, target is None or value <= target)


def _judged(value, bound, target, show, is_met):
    if target is None or not shows_targets:
        return show(value)
    return f"{show(value)} ({bound} {show(target)}: {'met' if is_met else '**missed**'})"


def _rounded(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"
