"""Markdown table output."""


def format_cell(cell):
    """Return text unchanged, and format a number to two or three significant digits."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or cell >= 10:
        return f"{cell:,.0f}"
    if cell >= 1:
        return f"{cell:.1f}"
    return f"{cell:.2g}" if cell < 0.1 else f"{cell:.2f}"


def print_row(*cells):
    print("| " + " | ".join(map(format_cell, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
