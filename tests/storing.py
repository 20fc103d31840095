import json

from srpm.storage import from_tree, to_tree


def stored(reference):
    """As it comes back from its stored form."""
    arrays = {}
    return from_tree(json.loads(json.dumps(to_tree(reference, arrays))), arrays)
