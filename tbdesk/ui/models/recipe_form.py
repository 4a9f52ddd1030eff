"""A form with a field for each setting of a recipe."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from tbdesk.domain.language import tr
from tbdesk.training.recipe_settings import Option
from tbdesk.ui import widgets
from tbdesk.ui.models import parts


class Ticks(QListWidget):
    """A list of names to tick."""

    def offer(self, names: Sequence[str], ticked: Sequence[str]) -> None:
        self.clear()
        for name in names:
            QListWidgetItem(name, self).setCheckState(
                Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked
            )

    @property
    def ticked(self) -> list[str]:
        items = map(self.item, range(self.count()))
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]


class RecipeForm(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._form = parts.form()
        self._options: dict[str, Option] = {}
        self.fields: dict[str, QLineEdit | widgets.Choice | Ticks] = {}
        self.setLayout(self._form)

    def show_options(self, options: dict[str, Option], models: Sequence[str], members: Sequence[str]) -> None:
        """Takes the names of the models that it may start from, and of those that an ensemble may be made of."""
        while self._form.rowCount():
            self._form.removeRow(0)
        self._options, self.fields = options, {}
        for name, option in options.items():
            self.fields[name] = _field(option, models, members)
            self._form.addRow(tr(option.title), self.fields[name])

    def settings(self) -> dict[str, list[str]]:
        """Returns those that were changed. A field with several values makes a sweep."""
        given = {name: _texts(field) for name, field in self.fields.items()}
        return {name: texts for name, texts in given.items() if texts and texts != [self._options[name].text]}


def _field(option: Option, models: Sequence[str], members: Sequence[str]) -> QLineEdit | widgets.Choice | Ticks:
    if option.name == "members":
        ticks = Ticks()
        ticks.setMaximumHeight(110)
        ticks.offer(members, option.text.split("+"))
        return ticks
    if option.name == "base":
        words = {option.text: option.text or tr("The shipped model")} | {name: name for name in models}
    else:
        titles = {"": tr("None"), "yes": tr("Yes"), "no": tr("No")}
        words = {word: titles.get(word, word) for word in option.choices}
    if not words:
        line = QLineEdit(option.text)
        line.setToolTip(tr("Several values, with spaces between them, train a model for each."))
        return line
    choice = widgets.Choice(words)
    choice.show_value(option.text)
    return choice


def _texts(field: QLineEdit | widgets.Choice | Ticks) -> list[str]:
    if isinstance(field, Ticks):
        return ["+".join(field.ticked)]
    return field.text().replace(",", ".").split() if isinstance(field, QLineEdit) else [field.value]
