description: Show a bug with a failing test, then fix it
params:
  # With this default, an issue can start the flow. Its text is added to each step.
  bug: {help: "What goes wrong, in a line", default: the reported bug}
  details: {help: "How to reproduce it, and what should happen", default: ""}
  test:
    help: A command that passes now, and that will run the new test. If empty, `verify` is used
    default: ""
defaults: {assignee: coder, workspace: worktree}
steps:
  test:
    title: "Add a failing test: {{bug}}"
    adds_failing_test: test
    body: |
      {{details}}

      Write the smallest test that shows this bug. Do not fix the bug: the next card does that.

      Put the test beside the project's tests of that code, in their style. Assert the right
      behaviour, so that the test will pass unchanged once the bug is fixed. Run it, and check
      that it fails because of the bug, and not from a typo, an import or a linter. Do not mark it
      as skipped or as expected to fail.

      In your summary, name the test, quote its failure, and say where you think the cause is.
      If this card describes no bug, or you cannot reproduce it, block and say what you need.
  fix:
    title: "Fix: {{bug}}"
    parents: [test]
    body: |
      {{details}}

      Your branch has a test that fails because of this bug. Run it, find the cause, and fix that
      with the smallest change that is right for other inputs too. Add tests for those if you like.

      Do not remove, skip or weaken the test. If it has a mistake, correct that and say so: Hermit
      then runs your version without your fix, and it must still fail there.

      The test lands with your fix, so describe both in your summary, with the bug's cause.
