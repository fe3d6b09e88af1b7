"""Plain signatures in the reference, and each field listed once."""

import inspect
import pkgutil
import re
from typing import Any

from numpy.typing import ArrayLike
from pydantic import FiniteFloat
from sphinx.application import Sphinx
from sphinx.util.typing import stringify_annotation

# autodoc would spell these out, and ArrayLike is a union of many types.
PLAIN_NAMES = {"ArrayLike": ArrayLike, "float": FiniteFloat}


def plain_signature(
    app: Sphinx,
    kind: str,
    name: str,
    described: Any,
    options: Any,
    signature: str | None,
    return_type: str | None,
) -> tuple[str | None, str | None]:
    """Return the signature with plain names for types and defaults, and the return type as it is.

    Sphinx shortens the types only if the signature is valid Python, which a default such as
    ``<function adam>`` is not.
    """
    if signature:
        for plain_name, annotation in PLAIN_NAMES.items():
            signature = signature.replace(stringify_annotation(annotation, "smart"), plain_name)
        signature = re.sub(r"<function (\w+)>", r"\1", signature)
        signature = signature.replace("<factory>", "...")
    return signature, return_type


def skip_fields(
    app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any
) -> bool | None:
    """Leave a field out of its class's members, and leave any other member to autodoc.

    The class's signature gives the field's type, and its docstring describes it.
    """
    if kind != "class":
        return None
    place = app.env.temp_data
    owner = pkgutil.resolve_name(f"{place['autodoc:module']}:{place['autodoc:class']}")
    if name in inspect.get_annotations(owner) and name in inspect.signature(owner).parameters:
        return True
    return None
