"""Cut from the notes on the data what a reader may not learn."""

import re

_NUMBER = r"\d(?:[\d,]*\d)?"
_LEFT_OUT = re.compile(
    rf"(Left out {_NUMBER})(?: of {_NUMBER})?( rows? for [^.(]*?)( \(.*?\))?\.(?= |$)"
)
_READMITTED = re.compile(rf"(({_NUMBER}) discharges of .*), ([\d.]+)% readmitted\.")
_PEOPLE = re.compile(
    rf"(?<![\w,.])(?:[Uu]nder )?({_NUMBER})(?: of {_NUMBER})? "
    r"(row|patient|case|event|stay|(?:later )?discharge)s?\b"
)
# A count of rows or cells, and plain words up to the first mark that could bring in a name.
_BARE_COUNT = re.compile(
    rf"(?:Left out )?(?:under )?{_NUMBER}(?: of {_NUMBER})? "
    r"(?:[a-z]+ )?(?:row|cell|count)s?\b[a-z ]*"
)


def without_small_counts(note: str, below: int | None) -> str:
    """Reword a note that has a small number of patients, or a rate that would give one."""
    if below is None:
        return note
    if found := _READMITTED.match(note):
        rate = float(found[3]) / 100
        note = f"{found[1]}." if round(min(rate, 1 - rate) * _number(found[2])) < below else note
    if found := _LEFT_OUT.match(note):
        # Later sentences have providers' own counts, and a rate of events. The rows given, less
        # those fitted, would tell a small number left out.
        parts = map(_number, re.findall(rf"({_NUMBER}) in ", found[3] or ""))
        note = f"{found[1]}{found[2]}{found[3] if min(parts, default=0) >= below else ''}."
    return _PEOPLE.sub(
        lambda found: f"under {below} {found[2]}s" if 0 < _number(found[1]) < below else found[0],
        note,
    )


def naming_nobody(notes: list[str]) -> list[str]:
    """Keep only the counts that notes open with, since any other part may name a provider.

    That provider may be one that was left out, so the fitted ids cannot tell which notes are safe.
    """
    counts = [_BARE_COUNT.match(re.sub(r" \(.*\)", "", note)) for note in notes]
    kept = [f"{found[0].rstrip()}." for found in counts if found]
    return kept if kept == notes else [*kept, "The full report has more on the data."]


def _number(text: str) -> int:
    return int(text.replace(",", ""))
