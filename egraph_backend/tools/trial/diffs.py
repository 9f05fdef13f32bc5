"""The difference between two listings, without the noise of other register numbers."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_CONTEXT = 1
_ALLOCATED = re.compile(r"\b[vs](?:\d+|\[\d+:\d+\])(?:\.[lh])?|\bvcc(?:_lo|_hi)?\b")
_INCIDENTAL = re.compile(r"_e(?:32|64)\b|(?<=\.LBB)\d+")


def assembly_diff(before: str, after: str) -> Iterator[str]:
    """In the unified form. Lines that differ only in their registers count as the same, and show as they are after."""
    old, new = ([line.strip() for line in text.splitlines()] for text in (before, after))
    matcher = SequenceMatcher(None, [_normalized(line) for line in old], [_normalized(line) for line in new])
    for hunk in matcher.get_grouped_opcodes(_CONTEXT):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for tag, old_first, old_last, new_first, new_last in hunk:
            if tag != "equal":
                yield from (f"- {line}" for line in old[old_first:old_last])
            yield from (f"{' ' if tag == 'equal' else '+'} {line}" for line in new[new_first:new_last])


def _normalized(line: str) -> str:
    return _INCIDENTAL.sub("", _ALLOCATED.sub(lambda match: "s" if match[0].startswith("vcc") else match[0][0], line))
