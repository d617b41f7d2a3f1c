"""Finds result views, built in or not, through the `oddflow.views` entry points."""

import logging
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any, Protocol

from PySide6.QtWidgets import QWidget

from oddflow.engine.ports import Value
from oddflow.gui.kit.widgets import label
from oddflow.gui.results.link import LinkedView


class View(Protocol):
    """A widget class. Each one that `shows` a table or a model gets a tab.

    It is built for one value, unless it is a `LinkedView`.
    """

    title: str

    def shows(self, value: Value) -> bool: ...

    def __call__(self, value: Any) -> QWidget: ...


@cache
def installed_views() -> list[View]:
    """Plugins' views come after ours. One that fails to load is reported, and left out."""
    entries = entry_points(group="oddflow.views")
    views = []
    for entry in sorted(
        entries, key=lambda e: (e.name == "fields", not e.module.startswith("oddflow."))
    ):
        try:
            views.append(entry.load())
        except Exception as error:  # a plugin can fail in any way
            logging.getLogger("oddflow").warning(
                "The view %s cannot be loaded: %s", entry.name, error
            )
    return views


def linked_views() -> list[type[LinkedView]]:
    views: list[Any] = installed_views()
    linked = (view for view in views if isinstance(view, type) and issubclass(view, LinkedView))
    return sorted(linked, key=lambda view: view.place)


def views_of(value: Value) -> list[View]:
    """Those that are built for one value."""
    linked: list[object] = [*linked_views()]
    return [view for view in installed_views() if view not in linked and view.shows(value)]


def pages(views: Iterable[View], value: Value) -> dict[str, QWidget]:
    """By title."""
    return {view.title: built(view.title, partial(view, value)) for view in views}


def built(title: str, build: Callable[[], QWidget]) -> QWidget:
    try:
        return build()
    except Exception as error:  # so that the other tabs still show
        logging.getLogger("oddflow").exception("The view %s failed", title)
        return label(f"This view failed: {error}", "error")
