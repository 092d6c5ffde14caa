"""HTML pages that stand alone, and in which users' text stays text."""

import base64
import html
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure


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
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    return base64.b64encode(image.getvalue()).decode()
