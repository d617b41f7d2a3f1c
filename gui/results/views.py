"""Finds result views, built in or not, through the `oddflow.views` entry points."""

import logging
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Protocol

from PySide6.QtWidgets import QWidget

from oddflow.engine.ports import Value
from oddflow.gui.kit.widgets import label


class View(Protocol):
    """A widget class. Each one that `shows` a table or a model gets a tab."""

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


def views_of(value: Value) -> list[View]:
    return [view for view in installed_views() if view.shows(value)]


def pages(views: Iterable[View], value: Value) -> dict[str, QWidget]:
    """By title."""

    def page(view: View) -> QWidget:
        try:
            return view(value)
        except Exception as error:  # so that the other tabs still show
            logging.getLogger("oddflow").exception("The view %s failed", view.title)
            return label(f"This view failed: {error}", "error")

    return {view.title: page(view) for view in views}
