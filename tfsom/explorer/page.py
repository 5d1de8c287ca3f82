"""The explorer as a file and in a notebook."""

import html
from collections.abc import Sequence
from typing import Any

from tfsom.core import checks, files
from tfsom.explorer import summary
from tfsom.plots import canvas
from tfsom.som.analysis.units import table_of
from tfsom.som.model import SelfOrganizingMap

NOTEBOOK_HEIGHT = 820


class Explorer:
    """What `explore` returns. It shows itself in a notebook."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data

    @property
    def html(self) -> str:
        """The whole page, which needs no other file and no network."""
        # Imported late, since few programs need it.
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tfsom.explorer", "static"), autoescape=True
        )
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        scripts = templates.list_templates(["js"])
        return templates.get_template("page.html").render(data=self.data, scripts=scripts)

    def save(self, filepath: files.Path) -> None:
        """Write the page. A failed save leaves an earlier file whole."""
        with files.replacing(filepath) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the notebook's styles and the page's apart.
        return (
            f'<iframe title="Map explorer" sandbox="allow-scripts allow-downloads" width="100%" '
            f'height="{NOTEBOOK_HEIGHT}" style="border: 0" srcdoc="{html.escape(self.html)}">'
            "</iframe>"
        )


def explore(
    som: SelfOrganizingMap,
    x: Any,
    *,
    rows: bool = True,
    image_shape: Sequence[int] | None = None,
    title: str = "Self-organizing map",
) -> Explorer:
    """An interactive page of the map and the rows `x`, to show in a notebook or to `save`.

    It shows the map's clusters, labels and anomaly threshold. If the map has no clusters or no
    threshold, the page gets the default ones, and the map stays as it is.

    Args:
        som: a fitted map.
        x: rows of any kind that the map takes.
        rows: whether the page holds each unit's most typical and oddest rows.
        image_shape: show flat rows as images of (height, width) or (height, width, channels).
        title: the page's heading.
    """
    if not isinstance(som, SelfOrganizingMap):
        raise ValueError(f"`explore` shows a SelfOrganizingMap. Received: {type(som).__name__}")
    own, data = som.snapshot(), canvas.rows(som, x)
    own = summary.with_default_annotations(own, data)
    shown = summary.Contents(checks.flag("rows", rows), image_shape, table_of(x))
    return Explorer(summary.of(own, data, shown) | {"title": str(title)})
