"""Proves rules that are given as text."""

from egraph_backend.prove.api import ProofOptions, prove
from egraph_backend.support.files import TextFile


def decide(text, **options):
    """The result for the last rule. `rule r:` may be left out."""
    text = text if text.lstrip().startswith(("rule", "def", "op", "fact", "range")) else f"rule r: {text}"
    return prove(TextFile("my.rules", text), options=ProofOptions(**{"advise": False, **options}))[-1]
