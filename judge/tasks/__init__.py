"""What a benchmark asks for. A new task is one module here that defines `TASK`."""

from importlib import import_module
from pkgutil import iter_modules

from cot_audit_judge.tasks.task import Task
from cot_audit_store.errors import AuditError

__all__ = ["DEFAULT_TASK", "TASKS", "Task", "task_named"]

DEFAULT_TASK = "maths"
_MODULES = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
TASKS: dict[str, Task] = {one.TASK.name: one.TASK for one in _MODULES if hasattr(one, "TASK")}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise AuditError(f"There is no task {name!r}. Choose from {', '.join(TASKS)}.")
    return TASKS[name]
