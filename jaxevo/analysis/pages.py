"""HTML pages that stand alone, and in which users' text stays text."""

import base64
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure


def page(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("jaxevo.analysis", "templates")
    return jinja2.Environment(loader=loader, autoescape=True).get_template(template).render(values)


def as_png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    return base64.b64encode(image.getvalue()).decode()
