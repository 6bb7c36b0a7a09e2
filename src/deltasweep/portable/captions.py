"""What a page calls a model, its columns and its classes. No prediction depends on them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Captions:
    title: str | None = None
    table: str | None = None  # the name of the one that the model was trained on
    labels: dict[str, str] = field(default_factory=dict)  # by column, the target too
    units: dict[str, str] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)  # what each class means

    def label(self, column: str) -> str:
        return self.labels.get(column, column)

    def with_unit(self, column: str) -> str:
        """`Serum cholesterol (mg/dl)`"""
        return f"{self.label(column)} ({self.units[column]})" if column in self.units else self.label(column)

    def meaning(self, of_class: str) -> str:
        return self.classes.get(of_class, of_class)
