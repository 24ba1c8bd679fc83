description: Update the project's dependencies, and mend what that breaks
params:
  packages: {help: Which packages to update, default: all dependencies}
  to:
    help: How far to go, such as "the latest versions"
    default: the newest versions that the manifests allow
defaults: {assignee: coder, workspace: worktree}
steps:
  update:
    title: "Update {{packages}}"
    body: |
      Update {{packages}} to {{to}}. Update nothing else, unless that needs it.

      1. Run the project's tests first, so that you know what failed before.
      2. Update with the project's own package manager. Never edit a lock file by hand, and do not
         change the package manager or the supported versions of the language.
      3. Install the new versions, and run the tests again. Adapt the code to what has changed. Read
         the release notes of each new major version if you can reach them, but do not block for
         that. An update needs no new test.
      4. If a package needs more than a small change, keep its old version and go on with the rest.

      In your summary, list each direct dependency that changed with its old and new version, and
      each that you held back, with the reason. If nothing is out of date, change nothing and say
      so. If you cannot reach the registry, block: that does not mean that nothing is out of date.
    goal: >-
      The packages are updated as asked, or the summary says why one was not. Each lock file agrees
      with its manifest. No test or check was removed, skipped or weakened, and the code has
      changed only where an update needs it.
