"""The Label Studio form on which an annotator answers every question about a text."""

from alloop.tasks.ner.form import EntityForm


class TableForm(EntityForm):
    control = "spans"
