"""Maps each value of a routine's `chore` key to the code that does the chore."""

from hermit.knowledge import distilling
from hermit.model.schedules.routine import Chore
from hermit.reflection import job as reflecting
from hermit.routines.job import ChoreHandler, Chores

CHORES: Chores = {
    Chore.REFLECT: ChoreHandler(reflecting.is_quick, reflecting.reflect, reflecting.obstacle),
    Chore.DISTIL: ChoreHandler(lambda state: True, distilling.distil),
}
