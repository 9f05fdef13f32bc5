"""Discoveries as a rule file, and as JSON."""

from collections.abc import Sequence
from typing import Any

from ...support.tables import counted
from .discovery import Discovery


def as_rules(found: Sequence[Discovery], shaders: int) -> str:
    head = f"# {counted(len(found), 'rule')} from {counted(shaders, 'shader')}, all proved, the most saving first."
    return "\n\n".join([head, *map(_paragraph, found)]) + "\n"


def as_json(found: Sequence[Discovery], shaders: int) -> dict[str, Any]:
    records = [
        {
            "name": each.name,
            "rule": each.text,
            "saving": round(each.saving, 3),
            "places": each.places.total(),
            "shaders": sorted(each.places),
            "example": each.example,
            "before": each.before,
            "after": each.after,
        }
        for each in found
    ]
    return {"version": 1, "shaders": shaders, "rules": records}


def _paragraph(found: Discovery) -> str:
    where = f"{counted(found.places.total(), 'place')} in {counted(len(found.places), 'shader')}"
    before, after = (", ".join(names) or "nothing" for names in (found.before, found.after))
    return f"# Saves {found.saving:.1f} at {where}, such as {found.example}\n# {before} -> {after}\n{found.text}"
