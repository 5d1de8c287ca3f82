"""Serves the explorer, and the summaries that `tfsom.TensorBoard` wrote for it."""

import importlib.util
import json
import pathlib
from collections.abc import Callable
from typing import Any

from tensorboard import errors, plugin_util
from tensorboard.data import provider
from tensorboard.plugins import base_plugin
from werkzeug import Request, Response

from tfsom_tensorboard import PLUGIN_NAME

HERE = pathlib.Path(__file__).parent
# Browsers must take each answer for what it says that it is.
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}


class MapPlugin(base_plugin.TBPlugin):
    """A run has one tag for each epoch, since TensorBoard keeps only ten steps of a tag."""

    plugin_name = PLUGIN_NAME

    def __init__(self, context: base_plugin.TBContext) -> None:
        self._provider = context.data_provider

    def is_active(self) -> bool:
        return False  # TensorBoard shows the tab once a run has data for it.

    def frontend_metadata(self) -> base_plugin.FrontendMetadata:
        return base_plugin.FrontendMetadata(es_module_path="/tab.js", tab_name="Map")

    def get_plugin_apps(self) -> dict[str, Any]:
        package: Any = importlib.util.find_spec("tfsom")
        static = pathlib.Path(package.origin).parent / "explorer" / "static"
        return {
            "/tab.js": _files("text/javascript", HERE / "tab.js"),
            "/explorer.js": _files("text/javascript", *sorted(static.glob("*.js"))),
            "/explorer.css": _files("text/css", static / "explorer.css", HERE / "tab.css"),
            "/explorer.html": _files("text/plain", HERE / "tab.html", static / "explorer.html"),
            "/runs": Request.application(self._runs),
            "/summary": Request.application(self._summary),
        }

    def _runs(self, request: Request) -> Response:
        """For each run, its summaries in order: the epoch, the tag, and when it was written."""
        found = self._provider.list_blob_sequences(**_query(request))
        runs = {}
        for run, tags in found.items():
            every = sorted((int(tag.removeprefix("map/")), tag, tags[tag].max_step) for tag in tags)
            # What is older than the first epoch is left over from an earlier fit in this folder.
            runs[run] = [own for own in every if own[2] >= every[0][2]]
        return Response(json.dumps(runs), headers=HEADERS, mimetype="application/json")

    def _summary(self, request: Request) -> Response:
        run, tag, query = request.args.get("run", ""), request.args.get("tag", ""), _query(request)
        only = provider.RunTagFilter([run], [tag])
        found = self._provider.read_blob_sequences(**query, downsample=1, run_tag_filter=only)
        if not (steps := found.get(run, {}).get(tag)):
            raise errors.NotFoundError(f"The run {run!r} has no map {tag!r}.")
        blob = self._provider.read_blob(query["ctx"], blob_key=steps[-1].values[0].blob_key)
        headers = HEADERS | {"Content-Encoding": "gzip"}
        return Response(blob, headers=headers, mimetype="application/json")


def _query(request: Request) -> dict[str, Any]:
    return {
        "ctx": plugin_util.context(request.environ),
        "experiment_id": plugin_util.experiment_id(request.environ),
        "plugin_name": PLUGIN_NAME,
    }


def _files(mimetype: str, *paths: pathlib.Path) -> Callable[..., Any]:
    """An application that serves these files as one."""

    def serve(_: Request) -> Response:
        content = b"\n".join(path.read_bytes() for path in paths)
        return Response(content, headers=HEADERS, mimetype=mimetype)

    return Request.application(serve)
