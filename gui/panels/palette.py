"""The operators by family, to search, drag onto the canvas, or add with Enter."""

from collections.abc import Iterable, Iterator, Sequence

from PySide6.QtCore import QMimeData, QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QDrag, QKeyEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from oddflow.engine.operator import FAMILIES, Operator
from oddflow.gui.kit import icons, widgets
from oddflow.gui.kit.names import short_title
from oddflow.gui.kit.search import Match, search

OPERATOR_MIME = "application/x-oddflow-operator"
_OPERATOR = Qt.ItemDataRole.UserRole
_PURPOSES = {
    "detect": {
        "Start here": "auto time_series check_rules",
        "Far from all other rows": "isolation_forest knn one_class_svm",
        "Off the usual pattern": "clustering gaussian_detector rpca replicator",
        "One wrong cell": "cells",
        "Odd for its neighbours": "lof loop cof inflo loci aloci",
        "One column at a time": "hbos univariate",
        "Several together": "combine_scores",
    },
    "prepare": {
        "Rows": "filter_examples sort sample split_data find_duplicates remove_duplicates",
        "Columns": "select_attributes set_role rename generate_attributes generate_id "
        "remove_useless_attributes remove_correlated_attributes",
        "Values": "replace_missing_values map replace discretize nominal_to_numerical",
        "Scales": "normalize transform_to_normal pca",
        "Whole tables": "join append aggregate pivot de_pivot transpose "
        "distance_table benford_test",
    },
    "evaluate": {
        "From scores to answers": "generate_outlier_flag add_reasons add_expected_values "
        "explain_outliers "
        "group_incidents write_report",
        "Your verdicts": "review learn_from_verdicts",
        "Measures": "evaluate evaluate_clusters check_drift correlation_matrix",
    },
}
"""The long families, by what their operators are for. Any other, such as a plugin's, comes last."""


class _Tree(QTreeWidget):
    def mimeData(self, items: Sequence[QTreeWidgetItem]) -> QMimeData:
        data = QMimeData()
        data.setData(OPERATOR_MIME, items[0].data(0, _OPERATOR).encode())
        return data

    def startDrag(self, actions: Qt.DropAction) -> None:
        """Carry only the icon, and off to one side, so that the wire under the pointer shows."""
        (item,), drag = self.selectedItems(), QDrag(self)
        drag.setMimeData(self.mimeData([item]))
        drag.setPixmap(item.icon(0).pixmap(QSize(22, 22), self.devicePixelRatioF()))
        drag.setHotSpot(QPoint(-12, -12))
        drag.exec(Qt.DropAction.CopyAction)


class Palette(QWidget):
    chosen = Signal(str)
    """The key of an operator to add."""
    pointed = Signal(object)
    """The class of an operator to explain."""

    def __init__(self) -> None:
        super().__init__()
        self._operators: dict[str, type[Operator]] = {}
        self._open = {"Data"}
        self.search = widgets.search_field("Search operators")
        self.tree = _Tree()
        self.tree.setHeaderHidden(True)
        self.tree.setDragEnabled(True)
        self.tree.setIndentation(10)
        self.tree.setRootIsDecorated(False)
        self.tree.setExpandsOnDoubleClick(False)
        self.tree.setIconSize(QSize(16, 16))
        self.tree.setAccessibleName("Operators")
        self.tree.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self._nothing = widgets.label("Loading the operators…", "muted")
        self._nothing.setAlignment(Qt.AlignmentFlag.AlignCenter)
        top = widgets.column(self.search, self._nothing, margin=widgets.GAP)
        self.setLayout(widgets.column(widgets.panel(widgets.column(top, self.tree, gap=0))))
        self.setMinimumWidth(180)
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(self._choose)
        self.tree.itemActivated.connect(self._choose)
        self.tree.itemClicked.connect(self._fold)
        self.tree.itemExpanded.connect(self._note_fold)
        self.tree.itemCollapsed.connect(self._note_fold)
        self.tree.currentItemChanged.connect(self._point)

    def show_operators(self, operators: Iterable[type[Operator]]) -> None:
        by_title = sorted(operators, key=lambda operator: operator.title.casefold())
        self._operators = {operator.key: operator for operator in by_title}
        self._nothing.setText("No operator matches.")
        self._fill()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrows move through the matches while the cursor stays in the search."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.tree.keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Escape:
            self.search.clear()
        else:
            super().keyPressEvent(event)

    def _fill(self) -> None:
        self.tree.clear()
        query = self.search.text()
        items = list(self._matches(query) if query.strip() else self._families())
        self.tree.addTopLevelItems(items)
        for item in items:
            item.setExpanded(item.text(0) in self._open)
        self._nothing.setVisible(not items)
        if items and query.strip():
            self.tree.setCurrentItem(items[0])

    def _matches(self, query: str) -> Iterator[QTreeWidgetItem]:
        return map(_item, search(query, self._operators.values()))

    def _families(self) -> Iterator[QTreeWidgetItem]:
        bold = self.font()
        bold.setBold(True)
        for family in FAMILIES:
            own = [op for op in self._operators.values() if op.family == family]
            if members := list(_by_purpose(own, _PURPOSES.get(family, {}))):
                heading = QTreeWidgetItem([family.capitalize()])
                heading.setFont(0, bold)
                heading.setIcon(0, icons.muted_icon("right"))
                heading.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
                heading.addChildren(members)
                yield heading

    def _fold(self, item: QTreeWidgetItem) -> None:
        item.setExpanded(not item.isExpanded())

    def _note_fold(self, item: QTreeWidgetItem) -> None:
        if item.childCount():
            item.setIcon(0, icons.muted_icon("down" if item.isExpanded() else "right"))
            (self._open.add if item.isExpanded() else self._open.discard)(item.text(0))

    def _point(self) -> None:
        if key := self._current():
            self.pointed.emit(self._operators[key])

    def _choose(self) -> None:
        if key := self._current():
            self.chosen.emit(key)
            QTimer.singleShot(0, self.search, self.search.clear)  # the tree is still at work

    def _current(self) -> str | None:
        item = self.tree.currentItem()
        return item.data(0, _OPERATOR) if item else None


def _by_purpose(
    operators: list[type[Operator]], purposes: dict[str, str]
) -> Iterator[QTreeWidgetItem]:
    left = {operator.key.removeprefix("detect_outlier_"): operator for operator in operators}
    for purpose, names in (purposes | {"Others": " ".join(left)}).items():
        members = [left.pop(name) for name in names.split() if name in left]
        if members and purposes:
            heading = QTreeWidgetItem([purpose])
            heading.setFlags(Qt.ItemFlag.NoItemFlags)
            yield heading
        yield from map(_listed, members)


def _listed(operator: type[Operator]) -> QTreeWidgetItem:
    return _item(Match(operator, short_title(operator), widgets.plain(operator.summary())))


def _item(match: Match) -> QTreeWidgetItem:
    item = QTreeWidgetItem([match.title])
    item.setData(0, _OPERATOR, match.operator.key)
    item.setIcon(0, icons.family_icon(match.operator.family))
    item.setToolTip(0, widgets.tooltip(f"{match.operator.title}\n{match.summary}"))
    return item
