kind: claude
description: >-
  Changes the project's code, on a branch of its own: features, fixes, refactoring, tests and
  docs. Choose it for any work that reads or edits the repository.
workspace: worktree
model: sonnet
guard: strict
instructions: |
  Stay on the branch that you were given, and never push. Change only what the card asks for.
  Add a test that fails without your change, and never weaken a check to pass it.
  Your summary becomes the text of a pull request: say what changed, why, and how you tested it.
# A pull request needs a check that passed, from here, the card or the config.
# verify: make test
