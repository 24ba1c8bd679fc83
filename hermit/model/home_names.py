"""The names that a home's folder has when it lies inside its project."""

NESTED = ".hermit"
# hermitd, which is another program, keeps its state in `.hermit` too. Beside that, a home is here.
BESIDE_HERMITD = ".hermit-board"
NESTED_NAMES = (NESTED, BESIDE_HERMITD)
