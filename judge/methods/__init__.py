"""The ways in which a judge comes to its votes. Each file here defines one, as `METHOD`.

The command line reads this list when it starts, so these files import what is slow only where
they use it.
"""

from importlib import import_module
from pkgutil import iter_modules

from cot_audit_judge.methods.method import Method
from cot_audit_store.records import Judge

METHODS: dict[str, Method] = {
    module.name: import_module(f"{__name__}.{module.name}").METHOD
    for module in iter_modules(__path__)
    if module.name != "method"
}


def method_of(judge: Judge) -> Method:
    """A judge that came in an export may name a method that we lack. It is then only its votes."""
    return METHODS.get(judge.method, METHODS["imported"])


def chosen_by(option: str) -> list[str]:
    """The names of the methods that this option of `judge` can choose."""
    return [name for name, method in METHODS.items() if method.option == option]
