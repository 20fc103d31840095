import dataclasses

import pytest

from srpm.storage import SCHEMA, fields_of, from_tree


@pytest.mark.parametrize("record", SCHEMA)
def test_the_schema_covers_every_attribute(record):
    kind = SCHEMA[record][0]
    own = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
    assert sorted(fields_of(record).values()) == sorted(own)


def test_only_the_schemas_types_are_built():
    with pytest.raises(KeyError):
        from_tree({"os.system": {}}, {})
