"""A user's file of rules: in our language, or as Python in the form of Mesa's nir_opt_algebraic.py."""

from attrs import evolve

from ..lang.library import Library
from ..support.files import TextFile


def is_mesa_form(file: TextFile) -> bool:
    return file.name.lower().endswith(".py")


def with_rule_file(library: Library, file: TextFile) -> Library:
    if not is_mesa_form(file):
        return library.with_text(file.text, file.name)
    from .mesa_rules import mesa_rules  # it loads the prover, which most compiles do without

    rules = mesa_rules(file)
    return evolve(library, rules=(*library.rules, *rules), own_rules=library.own_rules.union(rules))
