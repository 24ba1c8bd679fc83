name: dev
version: "1.3"
description: A coder, a reviewer, two flows, a push guard, and pull requests for approved work.
hermit: ">=0.1"
checks: [check]
guard_rules:
  - deny: [git push, git send-pack, gh pr create, gh pr new, gh pr merge, gh repo sync]
    reason: Agents do not push. Complete your card, and `hermit dev.pr` publishes it once approved.
  - deny:
      - git switch
      - git checkout -b
      - git checkout -B
      - git branch -d
      - git branch -D
      - git branch --delete
      - git branch -f
      - git branch --force
      - git branch -m
      - git branch -M
      - git branch --move
      - git update-ref
      - git worktree add
      - git worktree remove
      - gh pr checkout
    reason: Stay on your card's branch. Read another with `git show BRANCH:FILE` or `git diff`.
next: >-
  Put GITHUB_TOKEN or GITEA_TOKEN in state/secrets.env, or run `gh auth login`. Then run
  `hermit doctor`, and add a card:
  hermit card.add TITLE --assignee coder --reviewer reviewer
