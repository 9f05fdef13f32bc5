"""HTML from Jinja templates. Every value is escaped, unless it is `Markup`."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .tables import printable


def render(template: Path, **values: object) -> str:
    """The template may include the files beside it, and `head.html`."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template.name).render(values)
