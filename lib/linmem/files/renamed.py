"""The classes and fields that were renamed after files had been written with their names.

Entries of the store and files of weights know a class by its name alone, so moving one to another
module needs nothing. Renaming a class or a field needs one line in `RENAMED`.
"""

# A class is listed as "OldClass": "NewClass", and a field as "NewClass.old_field": "new_field".
# A field's line also serves the subclasses of its class.
RENAMED: dict[str, str] = {"Filter.log_emission": "emission.log_table"}


def class_name(stored: str) -> str:
    """Today's name of the class that a file names."""
    return RENAMED.get(stored, stored)


def field_name(kind: type, stored: str) -> str:
    """Today's name of the field of a class that a file names."""
    for base in kind.__mro__:
        if new := RENAMED.get(f"{base.__name__}.{stored}"):
            return new
    return stored
