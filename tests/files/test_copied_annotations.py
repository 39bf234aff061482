"""Which annotations are copies that a bulk action of Label Studio made."""

import pytest

from alloop.files.exports.studio_annotations import is_copied
from tests.support.helpers import choice


@pytest.mark.parametrize(
    ("fields", "copied"),
    [
        ({"parent_annotation": 3}, True),  # "Propagate Annotations"
        ({"parent_prediction": 3, "updated_by": 1}, True),  # and then "Rename Labels", which leaves the time
        ({"parent_prediction": 3, "updated_by": 1, "updated_at": "2026-01-01T00:01:00Z"}, False),
        ({"parent_prediction": 3, "lead_time": 0}, False),
        ({}, False),  # imported together with its task
    ],
)
def test_what_counts_as_a_copy(fields, copied):
    made = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00.00004Z"}
    assert is_copied(made | {"result": choice("a"), "updated_by": None} | fields, own_task=True) == copied
