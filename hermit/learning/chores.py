"""What a routine's `chore` stands for."""

from hermit.learning import distilling, reflecting
from hermit.model.routine import Chore
from hermit.routines.firing import Chores, Doer

CHORES: Chores = {
    Chore.REFLECT: Doer(reflecting.is_quick, reflecting.reflect, reflecting.obstacle),
    Chore.DISTIL: Doer(lambda survey: True, distilling.distil),
}
