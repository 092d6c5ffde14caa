"""Pictures, and HTML pages that stand alone and in which users' text stays text."""

import base64
import html
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure

PAGE_FORMATS = (".html", ".htm", "")


def page(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("jaxevo.analysis", "templates")
    return jinja2.Environment(loader=loader, autoescape=True).get_template(template).render(values)


def card(text: str, *tables: Any, formulas: str = "") -> str:
    """What a notebook shows of a result."""
    lines = "<br>".join(html.escape(line) for line in text.splitlines())
    shown = "".join(table.to_html(float_format="{:.4g}".format) for table in tables)
    wrapped = f'<pre style="white-space: pre-wrap">{html.escape(formulas)}</pre>' * bool(formulas)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{wrapped}{shown}</div>'


def as_png(figure: Figure) -> str:
    return base64.b64encode(picture(figure)).decode()


def picture(figure: Figure, suffix: str = ".png") -> bytes:
    """`figure` as the content of a file with that ending."""
    image = io.BytesIO()
    figure.savefig(image, format=suffix.removeprefix("."), dpi=120)
    return image.getvalue()
